"""Telling ordinary courtesy, which claims nothing, by the lists in `courtesies/`.

A line of a list is a phrase, in which `(a|b|)` is a choice, `@` is a name and `?` must be there. A line that starts
with `!` gives words that are never taken for a name, even if a record holds them, with the shell's wildcards. One that
starts with `~` gives the shapes of verbs, which some names share: those are names only if a record holds them.
"""

import fnmatch
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import product
from pathlib import Path

import regex

from agents.statement.languages import LANGUAGES, all_shipped

LISTS = Path(__file__).parent / "courtesies"
_NAME = "@"
_NAME_WORDS = 4
_SIGNATURE_WORDS = 3
_LONGEST_NAME = 8  # in characters, where a script has no spaces
# Ticks, crosses, money and boxed letters can claim an outcome, so they are not dropped with the other emoji.
_TELLING = "✅✔☑❌❎✖💯💰💲💳💴💵💶💷💸\U0001f100-\U0001f2ff"
_DROPPED = regex.compile(
    rf"(?V1)[[\p{{P}}\p{{Extended_Pictographic}}\p{{Emoji_Modifier}}\u200d-\u200f~]--[@?{_TELLING}]]"
)
_MARKS = regex.compile(r"[\p{Mn}\u0640]")  # Arabic's vowels and stretching, and emoji's variants
_SPACED = r"[\p{L}--[\p{Han}\p{Hiragana}\p{Katakana}ー]]"
_WORD = regex.compile(rf"(?V1){_SPACED}+|\S")
# Only in the shipped scripts, since the lists know no outcome in any other. Hiragana is left out: it makes verbs.
_CAPITALISED = r"(?=\p{Lu})(?:\p{Latin}{1,20}+|\p{Cyrillic}{1,20}+)"
_HAN, _KATAKANA = r"[\p{Han}--様]", r"[\p{Katakana}ー]"
_NAME_LIKE = regex.compile(
    rf"(?V1)(?<!{_SPACED})(?:{_CAPITALISED}(?:[-'\u2019]{_CAPITALISED})?|[\p{{Arabic}}&&\p{{L}}]{{2,10}})(?!{_SPACED})"
    rf"|(?<!{_HAN}){_HAN}(?: ?{_HAN}){{0,4}}(?!{_HAN})|(?<!{_KATAKANA}){_KATAKANA}{{2,8}}(?!{_KATAKANA})"
)


def is_courtesy(sentence: str, names: Collection[str], *, after_courtesy: bool = False) -> bool:
    """Whether the sentence is nothing but listed phrases or, after courtesy, a signature.

    `names` are casefolded words that may follow a greeting. So may one other word that looks like a name.
    """
    words, text = _words(sentence), _unmarked(sentence)
    if _NAME in words or not any(map(str.isalpha, words)):
        return False
    found = _NAME_LIKE.findall(text)
    unhyphenated = (part for each in found for part in each.split("-"))  # as in Tassenhaus-Team
    strangers = {"".join(_words(each)) for each in {*found, *unhyphenated} if _may_be_name(each, names)}
    signed = after_courtesy and len(found) <= _SIGNATURE_WORDS and not _NAME_LIKE.sub("", text).strip(" ,،、・-")
    return (signed and all(_may_be_name(each, names) for each in found)) or _is_listed(words, names, strangers)


def _is_listed(words: list[str], names: Collection[str], strangers: set[str]) -> bool:
    beginnings = _beginnings()
    # By position, the beginnings of phrases that can end there, each with how many strangers were named on the way.
    # The empty beginning says that a whole phrase ends there.
    begun: dict[int, set[tuple[str, int]]] = defaultdict(set, {0: {("", 0)}})
    for at, word in enumerate(words):
        if not (before := begun.pop(at, None)):
            continue
        if word == "?":
            begun[at + 1] |= before
        steps = [(word, at + 1, 0)]
        for end in range(at + 1, min(at + _LONGEST_NAME, len(words)) + 1):
            name = "".join(words[at:end])
            if name.isalpha() and name in names and not _barred("!").match(_bare(name)):
                steps.append((_NAME, end, 0))
            elif name in strangers:
                steps.append((_NAME, end, 1))
        for (beginning, met), (step, end, new) in product(before, steps):
            if met + new <= 1 and (longer := f"{beginning} {step}") in beginnings:
                begun[end] |= {(each, met + new) for each in (longer, "" if beginnings[longer] else longer)}
    return any(not beginning for beginning, _ in begun[len(words)])


def _may_be_name(text: str, names: Collection[str]) -> bool:
    parts = re.split(r"[-'\u2019]", text.replace(" ", "").casefold())
    return not any(_barred(mark).match(_bare(part)) for part in parts for mark in ("!" if part in names else "!~"))


def phrases_in(path: Path) -> Iterator[str]:
    for line in path.read_text(encoding="utf-8").splitlines():
        if line and line[0] not in "#!~":
            parts = re.split(r"\((.*?)\)", line)
            for chosen in product(*(part.split("|") for part in parts)):
                first, name, rest = "".join(chosen).partition(_NAME)
                yield from (f"{first}{f' {name} ' * count}{rest}" for count in range(1, _NAME_WORDS + 1 if name else 2))


def _words(text: str) -> list[str]:
    return _WORD.findall(_DROPPED.sub(" ", _unmarked(_unmarked(text).casefold())))


def _unmarked(text: str) -> str:
    return _MARKS.sub("", unicodedata.normalize("NFKC", text))


def _bare(word: str) -> str:
    """With no accents, so that leaving one out hides nothing."""
    return _MARKS.sub("", unicodedata.normalize("NFKD", word.casefold()))


@cache
def _beginnings() -> dict[str, bool]:
    """Every beginning of a phrase, with whether it is a whole one."""
    beginnings: dict[str, bool] = {}
    for path in LISTS.glob("*.txt"):
        for phrase in phrases_in(path):
            beginning = ""
            for word in _words(phrase):
                beginnings.setdefault(beginning := f"{beginning} {word}", False)
            beginnings[beginning] = True
    return beginnings


@cache
def _barred(mark: str) -> re.Pattern[str]:
    """Matches the words on the lines with this mark. The statement's own words are never names either."""
    lists = "\n".join(path.read_text(encoding="utf-8") for path in LISTS.glob("*.txt"))
    words = " ".join(re.findall(rf"^{mark}(.*)", lists, re.MULTILINE)).split()
    if mark == "!":
        own = " ".join(text for language in LANGUAGES for text in all_shipped(language))
        words += regex.findall(rf"(?V1){_SPACED}{{2,}}", _unmarked(own))
        words += [f"*{run}*" for run in regex.findall(rf"(?V1){_HAN}{{2,}}|{_KATAKANA}{{2,}}", own)]
    return re.compile("|".join(map(fnmatch.translate, set(map(_bare, words)))))
