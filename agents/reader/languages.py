"""Telling which language each sentence is in, so that no reader is given words that it does not know.

py3langid is sure of a long sentence and guesses at a short one, so the words that English lacks are counted too.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any

import regex
from babel import Locale

ENGLISH = "en"
# The languages that the multilingual reader was trained on.
ENCODED = ("ar", "de", "es", "fr", "id", "it", "ja", "nl", "pt", "ru")
_DIALECTS = {"arz": "ar", "ary": "ar", "pcm": "en"}
# With one of these and few strange words, the library is not asked, which saves most of a reply's time.
_ONLY_ENGLISH = {
    "the", "you", "your", "our", "and", "it", "that", "this", "with", "have", "has", "been", "are", "not", "please",
    "see", "thanks", "hi", "hello", "dear",
}  # fmt: skip

_WORD = regex.compile(
    r"(?<![\p{Latin}\d_#])(?!(?<=')(?:[stdm]|ve|ll|re)\b)[\p{Latin}\p{M}]++(?![\d_])"
    r"|[\p{L}\p{M}--\p{Latin}]{2,}|\p{Han}",
    regex.V1,
)
_ADDRESS = regex.compile(r"https?://\S+|(?<![\w.+-])[\w.+-]{1,64}@[\w-]+\.[\w.-]*\w")
_CLAUSE_BREAK = regex.compile(r"[,;:()\"\u2013\u2014]| - ")
_CAPITALS = regex.compile(r"\b\p{Lu}\p{L}++(?: \p{Lu}\p{L}++){2,}+")
_NOT_LATIN = regex.compile(r"[^\p{Latin}\p{M}]")


def identify(texts: Sequence[str], is_english: Callable[[str], bool], names: Collection[str], asked: str) -> list[str]:
    """`names` are casefolded words, which show no language if they have a capital or are in a script with none.

    `asked` is the customer's message. It helps to tell which language a short reply is in, but not that it is English.
    """

    def foreign_part(text: str) -> str:
        parts = dict.fromkeys([text, *_CLAUSE_BREAK.split(text), *_CAPITALS.findall(text)])
        return next((part for part in parts if _is_foreign(_words(part, names), is_english, whole=part is text)), "")

    foreign = [foreign_part(_ADDRESS.sub("", text)) for text in texts]
    if not (together := " ".join(filter(None, foreign))):
        return [ENGLISH] * len(texts)
    usual = _guess(f"{together} {foreign_part(asked[:200]) if len(together) < 30 else ''}", ENGLISH)
    return [_guess(part, usual) if part else ENGLISH for part in foreign]


def name_of(language: str) -> str:
    return Locale(ENGLISH).languages.get(language, language)


def _words(text: str, names: Collection[str]) -> list[str]:
    return [word for word in _WORD.findall(text) if word[0].islower() or word.casefold() not in names]


def _is_foreign(words: list[str], is_english: Callable[[str], bool], *, whole: bool) -> bool:
    if any(map(_NOT_LATIN.search, words)):
        return True
    # A capital inside a sentence may mark a name, unless every word has one.
    has_english = not _ONLY_ENGLISH.isdisjoint(map(str.lower, words))
    titled = (len(words) > 2 + has_english or (whole and not has_english)) and all(word[0].isupper() for word in words)
    telling = [word for at, word in enumerate(words) if titled or word[0].islower() or (whole and at == 0)]
    unknown = sum(not is_english(word.lower()) for word in telling)
    if (has_english and 4 * unknown < len(telling)) or (not unknown and (titled or not whole or len(telling) < 3)):
        return False
    odds = _odds(" ".join(dict.fromkeys(words)))
    against_the_best = odds.pop(ENGLISH) / max(max(odds.values()), 1e-9)
    # The more words English lacks, the less sure the library need be.
    if not (whole and unknown):
        return against_the_best < 0.15
    return against_the_best < (3 if 2 * unknown >= len(telling) else 0.5 if has_english else 1.5)


def _guess(text: str, usual: str) -> str:
    """A short sentence looks like several languages. Then an installed one, and the reply's usual one, come first."""
    odds = _odds(text)
    del odds[ENGLISH]
    return max(
        odds, key=lambda language: odds[language] * (1 + 2 * (language in ENCODED)) * (1 + 4 * (language == usual))
    )


def _odds(text: str) -> dict[str, float]:
    found: dict[str, float] = defaultdict(float)
    for language, odds in _identifier().rank(text):
        found[_DIALECTS.get(language, language)] += odds
    return found


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # it takes a second to load

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
