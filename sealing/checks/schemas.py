"""The JSON Schema of a tool's arguments.

Schemas are written for JavaScript's patterns, which have `\\p{L}` and `(?<name>...)`. Python's `re` has neither, so
the keywords that match patterns use `regex`.
"""

from collections.abc import Iterator
from typing import Annotated, Any

import referencing
import regex
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from pydantic import AfterValidator, BeforeValidator

from counterfoil.canonical import Json, parse
from sealing import jsonpath

_formats = FormatChecker(formats=())
# No bound is given, since nothing says whether it is in cents.
_FAULTS = {
    keyword: fault
    for fault, keywords in {
        "is too large": ("maximum", "exclusiveMaximum"),
        "is too small": ("minimum", "exclusiveMinimum"),
        "is too long": ("maxLength", "maxItems", "maxProperties"),
        "is too short": ("minLength", "minItems", "minProperties"),
        "is not one of the choices that this tool takes": ("enum", "const"),
        "has a field that this tool does not take": ("additionalProperties", "unevaluatedProperties"),
        "has the same item twice": ("uniqueItems",),
    }.items()
    for keyword in keywords
}


@_formats.checks("regex", raises=regex.error)
def _compiles(pattern: object) -> bool:
    return not isinstance(pattern, str) or regex.compile(pattern) is not None


def _from_text(schema: Json) -> Json:
    """TOML has no null, so a schema may be given as JSON text."""
    return parse(schema) if isinstance(schema, str) else schema


def _checked(schema: dict[str, Json]) -> dict[str, Json]:
    try:
        Draft202012Validator.check_schema(schema, format_checker=_formats)
    except SchemaError as error:
        raise ValueError(f"not a JSON Schema at {error.json_path}") from None
    return schema


Schema = Annotated[dict[str, Json], BeforeValidator(_from_text), AfterValidator(_checked)]


def first_error(schema: dict[str, Json], value: Json) -> ValidationError | None:
    # An empty registry fetches no remote $ref.
    return next(_Validator(schema, registry=referencing.Registry()).iter_errors(value), None)


def in_words(error: ValidationError) -> str:
    """For a person. Like the agent's detail, it does not echo the value."""
    keys = [step for step in error.absolute_path if isinstance(step, str)]
    subject = f"The {jsonpath.in_words(keys[-1]) if keys else 'request'}"
    if error.validator == "required":
        wanted: Any = error.validator_value
        given: Any = error.instance
        return f"{subject} has no {' and no '.join(jsonpath.in_words(name) for name in wanted if name not in given)}."
    return f"{subject} {_FAULTS.get(str(error.validator), 'is not in the form that this tool takes')}."


def _pattern(validator: Any, pattern: str, value: Json, schema: Json) -> Iterator[ValidationError]:
    if isinstance(value, str) and not regex.search(pattern, value):
        yield ValidationError("the text does not match the pattern")


def _pattern_properties(validator: Any, patterns: Json, value: Json, schema: Json) -> Iterator[ValidationError]:
    for name in value if isinstance(value, dict) else ():
        for pattern, subschema in patterns.items():
            if regex.search(pattern, name):
                yield from validator.descend(value[name], subschema, path=name, schema_path=pattern)


def _additional_properties(validator: Any, allowed: Json, value: Json, schema: Json) -> Iterator[ValidationError]:
    if isinstance(value, dict):
        patterns = schema.get("patternProperties", ())
        unmatched = {name: item for name, item in value.items() if not any(regex.search(p, name) for p in patterns)}
        check = Draft202012Validator.VALIDATORS["additionalProperties"]
        yield from check(validator, allowed, unmatched, {"properties": schema.get("properties", {})})


_Validator = validators.extend(
    Draft202012Validator,
    {"pattern": _pattern, "patternProperties": _pattern_properties, "additionalProperties": _additional_properties},
)
