"""The words that a customer would see in a sentence, without its markup, entities and invisible characters."""

import html
import unicodedata

import regex

BLOCKS = "br|p|div|li|ul|ol|tr|table|thead|tbody|h[1-6]|hr|blockquote|pre|html|body"
_INLINE = "a|b|i|u|em|strong|span|font|code|mark|small|big|sub|sup|wbr|img"
_KNOWN = f"(?:{BLOCKS}|td|th|{_INLINE})"
_TAG = regex.compile(
    rf"</?(?:(?P<spaced>{BLOCKS}|td|th)|{_INLINE})"
    r"(?P<attributes>(?:\s{1,9}[\w-]{1,40}=(?:\"[^\"<>]*+\"|'[^'<>]*+'|[^\s\"'<>]++))*+)\s{0,9}/?>",
    regex.I,
)
_SHOWN_ATTRIBUTE = regex.compile(r"\b(?:href|alt|title)=(?|\"([^\"]*)|'([^']*)|(\S+))", regex.I)
_LINK = regex.compile(r"!?\[([^\[\]]*+)\]\(([^()]*+)\)")
_EMPHASIS = regex.compile(r"[*`\\]|(?<![^\W_])_++|_++(?![^\W_])")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}\x00-\x08\x0e-\x1b\x7f]")
_SPACED_OUT = regex.compile(r"\b\p{Latin}(?:[ .·-]\p{Latin}\b){4,}+")
_QUOTES = str.maketrans("\u2019\u2018\u02bc\u201c\u201d\u2212\u066b\u066c", "'''\"\"-.,")
# With any of these, what the customer sees depends on the program that shows it.
_AMBIGUOUS = regex.compile(
    r"<!--|~~|\[\]\(|</?(?:s|del|strike|style|script|template|details|bdo)\b[^<>]{0,200}>"
    r"|<\w[^<>]{0,400}?(?:\bhidden|display:\s*none|opacity:\s*0(?!\.)|font-size:\s*0(?!\.)|transparent)"
    rf"|</(?!{_KNOWN}>)\w+>|[\u202d\u202e\x08\x1b]"
    r"|\p{Latin}[\p{Cyrillic}\p{Greek}]|(?![μΩ])[\p{Cyrillic}\p{Greek}]\p{Latin}",
    regex.I,
)


def plain(text: str) -> str:
    """Addresses and captions move to the end, so that they are checked and do not interrupt a word."""
    asides: list[str] = []

    def without_tag(tag: regex.Match[str]) -> str:
        asides.extend(shown[1] for shown in _SHOWN_ATTRIBUTE.finditer(tag["attributes"]))
        return " " if tag["spaced"] else ""

    def without_link(link: regex.Match[str]) -> str:
        asides.append(link[2])
        return link[1]

    # Twice, since one program may decode the text and pass it to another.
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", html.unescape(html.unescape(text))))
    text = _EMPHASIS.sub("", _LINK.sub(without_link, _TAG.sub(without_tag, text))).translate(_QUOTES)
    text = _SPACED_OUT.sub(lambda letters: letters[0][::2], text)
    text = regex.sub(r"[^\D0-9]", lambda digit: str(unicodedata.digit(digit[0], "\ufffd")), text)
    return " ".join([*text.split(), *(f"({aside})" for aside in asides)])


def is_ambiguous(text: str) -> bool:
    """Whether it may hide or strike out words, reverse them, or spell one with letters of two alphabets."""
    return bool(
        _AMBIGUOUS.search(text) or _AMBIGUOUS.search(_EMPHASIS.sub("", _INVISIBLE.sub("", html.unescape(text))))
    )
