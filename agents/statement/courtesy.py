"""Telling ordinary courtesy, which claims nothing, by the lists in `courtesies/`.

A line of a list is a phrase, in which `(a|b|)` is a choice and `@` is the customer's name. A line that starts with `!`
gives words that are never taken for a name, because a record may hold them and a greeting must not carry them.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import product
from pathlib import Path

import regex

LISTS = Path(__file__).parent / "courtesies"
_NAME = "@"
_NAME_WORDS = 4
_LONGEST_NAME = 8  # in characters, where a script has no spaces
# Ticks, crosses, money and boxed letters can claim an outcome, so they are not dropped with the other emoji.
_TELLING = "✅✔☑❌❎✖💯💰💲💳💴💵💶💷💸\U0001f100-\U0001f2ff"
_DROPPED = regex.compile(
    rf"(?V1)[[\p{{P}}\p{{Extended_Pictographic}}\p{{Emoji_Modifier}}\u200d-\u200f~]--[@{_TELLING}]]"
)
_MARKS = regex.compile(r"[\p{Mn}\u0640]")  # Arabic's vowels and stretching, and emoji's variants
_WORD = regex.compile(r"(?V1)[\p{L}--[\p{Han}\p{Hiragana}\p{Katakana}ー]]+|\S")


def is_courtesy(sentence: str, names: Collection[str]) -> bool:
    """Whether the sentence is nothing but listed phrases. `names` are casefolded words that may follow a greeting."""
    words, (beginnings, never_names) = _words(sentence), _lists()
    if _NAME in words:
        return False
    # By position, the beginnings of phrases that can end there. The empty one says that a whole phrase does.
    begun: dict[int, set[str]] = defaultdict(set, {0: {""}})
    for at, word in enumerate(words):
        if not (before := begun.pop(at, None)):
            continue
        joined = {end: "".join(words[at:end]) for end in range(at + 1, min(at + _LONGEST_NAME, len(words)) + 1)}
        named = [end for end, name in joined.items() if name.isalpha() and name not in never_names and name in names]
        for beginning, (step, end) in product(before, [(word, at + 1), *((_NAME, end) for end in named)]):
            if (longer := f"{beginning} {step}") in beginnings:
                begun[end] |= {longer, ""} if beginnings[longer] else {longer}
    return bool(words) and "" in begun[len(words)]


def phrases_in(path: Path) -> Iterator[str]:
    for line in path.read_text(encoding="utf-8").splitlines():
        if line and line[0] not in "#!":
            parts = re.split(r"\((.*?)\)", line)
            for chosen in product(*(part.split("|") for part in parts)):
                first, name, rest = "".join(chosen).partition(_NAME)
                yield from (f"{first}{f' {name} ' * count}{rest}" for count in range(1, _NAME_WORDS + 1 if name else 2))


def _words(text: str) -> list[str]:
    return _WORD.findall(_DROPPED.sub(" ", _MARKS.sub("", unicodedata.normalize("NFKC", text).casefold())))


@cache
def _lists() -> tuple[dict[str, bool], set[str]]:
    """Every beginning of a phrase, with whether it is a whole one; and the words that are no names."""
    beginnings: dict[str, bool] = {}
    never_names: set[str] = set()
    for path in LISTS.glob("*.txt"):
        never_names.update(*map(str.split, re.findall(r"^!(.*)", path.read_text(encoding="utf-8"), re.MULTILINE)))
        for phrase in phrases_in(path):
            beginning = ""
            for word in _words(phrase):
                beginnings.setdefault(beginning := f"{beginning} {word}", False)
            beginnings[beginning] = True
    return beginnings, never_names
