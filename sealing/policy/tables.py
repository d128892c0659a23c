"""The kinds of value and table that every part of a policy is made of."""

from datetime import timedelta
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, ClassVar, Self, TypeVar, cast
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    StringConstraints,
    ValidationError,
    model_validator,
)

from counterfoil.canonical import Json
from counterfoil.limits import MAX_TOOL_NAME_CHARS
from sealing import jsonpath
from sealing.money import digits
from sealing.refusals import places

if TYPE_CHECKING:
    from sealing.policy.document import Policy

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _duration(value: Json) -> timedelta:
    if isinstance(value, str) and value[:-1].isdecimal() and value[-1] in _SECONDS:
        value = int(value[:-1]) * _SECONDS[value[-1]]
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 10**10:
        raise ValueError('give seconds, or a whole number and a unit, such as "90s", "15m", "24h" or "30d"')
    return timedelta(seconds=value)


def _currency(code: str) -> str:
    if digits(code) is None:
        raise ValueError("not an ISO 4217 code in capitals")
    return code


def zone_name(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError("not an IANA time zone, such as Europe/Berlin") from None
    return name


Duration = Annotated[timedelta, BeforeValidator(_duration)]
JsonPath = Annotated[str, AfterValidator(jsonpath.checked)]
CurrencyCode = Annotated[str, AfterValidator(_currency)]
Count = Annotated[int, Field(strict=True, ge=0)]
Flag = Annotated[bool, Field(strict=True)]
ToolName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]+$", max_length=MAX_TOOL_NAME_CHARS)]
SecretName = Annotated[str, StringConstraints(pattern=r"^[A-Z][A-Z0-9_]*$")]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Section(Table):
    """A table that a higher app owns, found under `key`."""

    key: ClassVar[str]

    def check_against(self, policy: "Policy") -> None:
        """Raise ValueError if this contradicts the rest of the policy."""


S = TypeVar("S", bound=Section)


class Extensible(Table):
    model_config = ConfigDict(extra="allow")
    kinds: ClassVar[dict[str, type[Section]]]
    _sections: dict[str, Section] = PrivateAttr(default_factory=dict)

    @classmethod
    def register(cls, *kinds: type[Section]) -> None:
        cls.kinds.update({kind.key: kind for kind in kinds})

    def section(self, kind: type[S]) -> S | None:
        return cast(S | None, self._sections.get(kind.key))

    def required_section(self, kind: type[S]) -> S:
        return cast(S, self._sections[kind.key])

    @model_validator(mode="after")
    def _read_sections(self) -> Self:
        for key, table in (self.model_extra or {}).items():
            if key not in self.kinds:
                known = [*self.kinds, *(field.alias or name for name, field in type(self).model_fields.items())]
                hint = "".join(f"; did you mean {near}?" for near in get_close_matches(key, known, 1))
                raise ValueError(f"{key}: unknown key{hint}")
            try:
                self._sections[key] = self.kinds[key].model_validate(table)
            except ValidationError as error:
                raise ValueError(places(error, key)) from None
        return self
