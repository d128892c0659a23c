"""What a policy may say about replies: `[replies]`, and `[tools.NAME.claims]`."""

from typing import Annotated

from pydantic import Field, StringConstraints

from agents.reader.labels import Act
from counterfoil.limits import MAX_NAME_CHARS, MAX_TEXT_CHARS
from sealing.policy import Count, Flag, JsonPath, Policy, Section, Table, ToolRule

Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_CHARS)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT_CHARS)]
# The reader takes the last two for `other`, and finds their tools by the verb.
ACTS = (*(act for act in Act if act != Act.ANY), "accept", "release")


class Language(Table):
    markers: list[Phrase] = []  # words that show a sentence to be in it, whatever else it looks like
    negations: list[Phrase] = []  # before a phrase, they make it no claim


class Replies(Section):
    key = "replies"

    drafts: Annotated[Count, Field(ge=1)] = 3  # how many the built-in agent may write before it escalates
    per_run: Count = 500
    # Below 1, lets a reply pass with a few failed claims, but never with one about money or an action.
    min_groundedness: Annotated[float, Field(ge=0, le=1)] = 1
    check_rationales: Flag = True
    fixed: list[Text] = []  # such as a footer; it is not read
    extractor: Phrase | None = None  # pydantic-ai model names
    judge: Phrase | None = None
    languages: dict[str, Language] = {}


class Claims(Section):
    key = "claims"

    acts: list[str] | None = None  # what the tool does, if its name does not say
    objects: list[Phrase] = []  # more words for what it acts on
    phrases: dict[str, list[Phrase]] = {}  # by language: words that claim its success
    minor: list[JsonPath] = []  # amounts that are in minor units, though their names do not end in `_minor`
    major: list[JsonPath] = []  # amounts that are in major units, though they may be written with no decimals

    def check_against(self, policy: Policy) -> None:
        if unknown := set(self.acts or ()) - set(ACTS):
            raise ValueError(f"claims.acts: {min(unknown)} is not one of {', '.join(ACTS)}; use claims.phrases")


_REPLIES, _CLAIMS = Replies(), Claims()


def settings_of(policy: Policy) -> Replies:
    return policy.section(Replies) or _REPLIES


def claims_of(rule: ToolRule | None) -> Claims:
    return (rule.section(Claims) if rule else None) or _CLAIMS
