"""Telling which language a sentence is in, so that wording which the checker cannot read never passes unread."""

import re

from agents.replies.acts import ACTS, LIGHT
from agents.replies.wording import Language

ENGLISH = "en"
UNKNOWN = "unknown"

_ENGLISH = frozenset(
    """
    the and to of you your is are was were be been has have had will would can could should not for with that this it
    its we our i my at by from or if but there here what which when how why who any all some more other please thank
    thanks sorry hello hi dear goodbye bye welcome yes okay ok sure great good help let know need like want get got
    they their them he she his her does did just now only also then than about after before into out up back one two
    order item total price amount payment card status address number name date day days details customer flight
    available new first last next best regards glad happy take care understood certainly absolutely course perfect
    moment alright right noted problem worries nothing found error failed pending delivered complete successful paid
    each per free member bag business economy gift size color option cost
    duplicate damaged wrong late missing looks fine enjoy safe travels anytime cheers agreed correct apologies
    """.split()  # noqa: SIM905
).union(LIGHT.past, *(act.verbs | act.past | act.nouns for act in ACTS.values()))
_ENDINGS = ("ing", "ed", "ly", "ght", "ness", "ship", "ful", "ity")
# The commonest words of other languages in the Latin script, less any that English has too.
_FOREIGN = frozenset(
    """
    el la los las del que su sus una por para con es está fue sido hemos ha se de y en gracias pedido reembolso
    o os da dos foi seu sua não já uma você obrigado em um le les des du est été votre vous nous avons une et pour
    sur pas je il di che è stato stata suo tuo abbiamo gli della der das und ist wurde ihre ihr wir haben nicht sie
    ein eine für auf ich het een van uw wij zijn niet voor och är har vi på din og er til jest nie się na został
    bir ve için bu yang dan telah anda kami sudah đã của bạn olemme ja
    """.split()  # noqa: SIM905
)
_WORD = re.compile(r"(?<![\w@#.-])[^\W\d_]+(?![\w@-])")
_NOT_LATIN = re.compile(r"[^\W\d_a-zA-Z\u00c0-\u024f\u1e00-\u1eff]")


def language_of(text: str, languages: dict[str, Language]) -> str | None:
    """None if the sentence gives no sign, as a name or a list entry may not."""
    written = _WORD.findall(text)
    said = [word.lower() for word in written]
    english = sum(word in _ENGLISH or word.endswith(_ENDINGS) for word in said)
    scores = {name: _markers(text.lower(), said, language) for name, language in languages.items()}
    best = max(scores, key=lambda name: scores[name], default=None)
    # A capital makes it a name: Los Angeles, El Paso.
    foreign = sum(word in _FOREIGN for word in written) + (said[:1] != written[:1] and said[0] in _FOREIGN) / 2
    if best and scores[best] > english and scores[best] >= foreign / 2:
        return best
    if len(_NOT_LATIN.findall(text)) > 2 * english + 1 or foreign > max(english, 0.5):
        return UNKNOWN
    if english:
        return ENGLISH
    return UNKNOWN if sum(map(str.islower, written)) >= 4 and text.endswith((".", "!")) else None


def has_prose(text: str) -> bool:
    return len(_WORD.findall(text)) >= 2


def _markers(text: str, said: list[str], language: Language) -> int:
    # Scripts without spaces have no word boundaries to look for.
    return sum(text.count(it) if _NOT_LATIN.match(it) else said.count(it.lower()) for it in language.markers)
