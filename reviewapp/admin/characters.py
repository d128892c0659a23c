"""Other people's text as HTML that hides nothing: markup is escaped, and what cannot be seen is spelt out.

`visible` spells out every such character, and is for identifiers, references and amounts. `prose` is for sentences. It
passes the few that a script needs, and only in the places where that script puts them.
"""

import regex
from django.utils.html import conditional_escape
from django.utils.safestring import SafeString, mark_safe

# Unicode calls these letters, marks or symbols, so `isprintable` passes them, yet they draw nothing.
_BLANK = regex.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)
_UNUSUAL = regex.compile(r"\r(?!\n)|[^\r\n\t -~]")
_RTL = r"[\p{L}&&[\p{Bidi_Class=R}\p{Bidi_Class=AL}]]"
_JOINING = (
    r"[[\p{L}\p{M}]&&[\p{scx=Arab}\p{scx=Syrc}\p{scx=Deva}\p{scx=Beng}\p{scx=Guru}\p{scx=Gujr}\p{scx=Orya}"
    r"\p{scx=Taml}\p{scx=Telu}\p{scx=Knda}\p{scx=Mlym}\p{scx=Sinh}]]"
)
_UNSPACED = r"[[\p{L}\p{M}]&&[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_PICTURE = r"\p{Extended_Pictographic}"
# Each needs a visible neighbour, so a string of them, which could carry a hidden message, is still spelt out.
_ORDINARY = (
    r"[\u00a0\u2009\u202f\u3000]",  # no-break, thin and Japanese spaces
    rf"(?<={_PICTURE})[\ufe0e\ufe0f]|(?<=[0-9#*])\ufe0f(?=\u20e3)",  # an emoji's selector
    rf"(?<={_PICTURE}[\ufe0f\p{{Emoji_Modifier}}]?)\u200d(?={_PICTURE})",  # an emoji's joiner
    rf"(?<={_JOINING})[\u200c\u200d]|\u200c(?={_JOINING})",  # Persian and Indic joiners
    rf"(?<={_UNSPACED})\u200b(?={_UNSPACED})",  # the gap between Thai words
    r"(?<=\p{Han})[\ufe00\U000e0100-\U000e0103]",  # the form of a kanji in a name
    rf"(?<={_RTL})[\u200f\u061c]|[\u200f\u061c](?={_RTL})",  # beside such a letter, the mark reorders nothing
)
_UNUSUAL_IN_PROSE = regex.compile(f"(?P<ordinary>{'|'.join(_ORDINARY)})|{_UNUSUAL.pattern}", regex.V1)
_STARTS_RTL = regex.compile(rf"\P{{L}}*{_RTL}", regex.V1)
_RTL_WORDS = regex.compile(rf"({_RTL}(?:\P{{L}}*+{_RTL})*\p{{M}}*)", regex.V1)
_PROSE_FIELD = regex.compile(r"(?:^|_)(?:message|note|comment|body|text|description|title|subject|reason)s?$")


def visible(value: object) -> SafeString:
    """Right-to-left words are isolated, so that they cannot reorder the figures around them."""
    text = value if isinstance(value, str) else "" if value is None else str(value)
    if text.isascii() or isinstance(text, SafeString):
        return _spelt(text)
    pieces = ["", text] if _STARTS_RTL.match(text) else _RTL_WORDS.split(text)
    return mark_safe("".join(f"<bdi>{_spelt(it)}</bdi>" if at % 2 else _spelt(it) for at, it in enumerate(pieces)))


def prose(value: object) -> SafeString:
    """Put it in an element with `dir="auto"`."""
    text = conditional_escape("" if value is None else str(value))
    return mark_safe(_UNUSUAL_IN_PROSE.sub(lambda found: found["ordinary"] or _spell(found), text))


def is_prose(path: tuple[str | int, ...]) -> bool:
    """Whether the field at this path is named as sentences are. Any other may be an account or a reference."""
    name = next((step for step in reversed(path) if isinstance(step, str)), "")
    return bool(_PROSE_FIELD.search(name.lower()))


def hides_something(text: str) -> bool:
    if not _UNUSUAL.search(text):  # many times quicker
        return False
    return any(not found["ordinary"] and escape_of(found[0]) for found in _UNUSUAL_IN_PROSE.finditer(text))


def escape_of(character: str) -> str | None:
    """How to spell a character that cannot be seen, or None for one that can."""
    if character.isprintable() and not _BLANK.match(character):
        return None
    point = ord(character)
    return f"\\u{point:04x}" if point <= 0xFFFF else f"\\U{point:08x}"


def _spelt(text: str) -> SafeString:
    return mark_safe(_UNUSUAL.sub(_spell, conditional_escape(text)))


def _spell(found: regex.Match[str]) -> str:
    escape = escape_of(found[0])
    return f'<span class="escape">{escape}</span>' if escape else found[0]
