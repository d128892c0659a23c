"""What a tool says of a call when it answers in prose."""

from functools import lru_cache

from agents.reader import reader
from agents.reader.labels import DENIALS, Kind
from agents.reader.sentences import sentences
from counterfoil.canonical import Json
from counterfoil.limits import MAX_SENTENCE_CHARS
from sealing import jsonpath
from sealing.checks import envelopes

# A text settles a call only if the reader is this sure of one meaning, and gives no rival more than _DOUBT.
_SURE, _DOUBT = 0.5, 0.3
_MEANINGS = {
    "done": (Kind.DID, Kind.DONE, Kind.COMING),
    "failed": (*DENIALS, Kind.TROUBLE, Kind.ABSENT),
    "unfinished": (Kind.OPEN, Kind.WAITING, Kind.PAST),
}


def remarks(output: Json, kind: Kind) -> bool:
    """Whether it is one short sentence of this kind. A longer text may be a document that speaks of errors."""
    is_short = isinstance(output, str) and " " in output and len(output) < 120 and len(list(sentences(output))) == 1
    return is_short and _odds(output).get(kind, 0) >= _SURE


def tells_of_failure(body: Json) -> bool:
    """A single word is left to the rules for statuses, which spares most reports the reader."""
    is_prose = any(isinstance(leaf, str) and " " in leaf for _, leaf in jsonpath.leaves(body))
    return is_prose and meanings(body) == {"failed": True}


def meanings(body: Json) -> dict[str, bool]:
    """What a text, bare or wrapped, may say of the call, and whether the reader is sure of each."""
    leaves = [leaf for _, leaf in jsonpath.leaves(body)]
    if len(leaves) != 1 or not isinstance(text := leaves[0], str):
        return {}
    if envelopes.says_success({"status": text}):  # a bare word, such as OK
        return {"done": True}
    odds = _odds(text) if len(text) <= MAX_SENTENCE_CHARS else {Kind.OPEN: 1}
    best = {name: max(odds.get(kind, 0) for kind in kinds) for name, kinds in _MEANINGS.items()}
    return {name: most >= _SURE for name, most in best.items() if most > _DOUBT}


@lru_cache(maxsize=1024)
def _odds(text: str) -> dict[Kind, float]:
    """The highest odds of each kind of claim in any sentence. A language with no reader may say anything."""
    plain, odds = [sentence.plain for sentence in sentences(text)], dict[Kind, float]()
    for sentence, language in zip(plain, reader.languages_of(plain, ()), strict=True):
        try:
            (read,) = reader.reader_for(language).read([sentence])
        except reader.Unreadable:
            return {Kind.OPEN: 1}
        for kind in {meaning.kind for meaning in read}:
            odds[kind] = max(odds.get(kind, 0), sum(it.odds for it in read if it.kind == kind))
    return odds
