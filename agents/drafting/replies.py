"""What the agent told the customer straight after a call, which shows how it understood the answer."""

from functools import lru_cache
from itertools import islice

from agents.drafting.examples import Example
from agents.reader import languages, reader
from agents.reader.labels import DENIALS, Kind
from agents.reader.sentences import sentences

_WENT_THROUGH = (Kind.DID, Kind.DONE, Kind.COMING, Kind.OPEN)
_WENT_WRONG = (*DENIALS, Kind.TROUBLE, Kind.ABSENT)
# Reading is slow, and a reply gives the outcome first.
_REPLIES, _SENTENCES = 30, 3


def told(calls: list[Example]) -> tuple[int, int, int]:
    """How many replies say that the call went through, how many that it did not, and how many were read."""
    verdicts = [_went_through(call.reply) for call in islice((it for it in calls if it.reply), _REPLIES)]
    return verdicts.count(True), verdicts.count(False), len(verdicts)


@lru_cache(maxsize=1024)
def _went_through(reply: str) -> bool | None:
    plain = [sentence.plain for sentence in islice(sentences(reply), _SENTENCES)]
    for meanings in reader.reader_for(languages.ENGLISH).read(plain):
        for verdict, kinds in ((False, _WENT_WRONG), (True, _WENT_THROUGH)):
            if sum(meaning.odds for meaning in meanings if meaning.kind in kinds) > 0.5:
                return verdict
    return None
