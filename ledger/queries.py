"""Queries of the hot path, compiled once: building a query costs the ORM more than running it costs the database."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache, cached_property
from inspect import signature
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL

Row = TypeVar("Row", bound=Model)
# Rows read or written by one statement: far below either database's limit on variables.
BATCH = 900
_SLOT = "<slot "


def is_postgres() -> bool:
    return connection.vendor == "postgresql"


def execute(sql: str, values: Sequence[Any] = ()) -> list[Any]:
    """Run a statement that returns rows, on Django's connection."""
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return cursor.fetchall()


def write(sql: str, values: Sequence[Any] = ()) -> int:
    """Run a statement whose rows are not wanted, and say how many it changed."""
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return cursor.rowcount


def insert(row: Model) -> None:
    """As `row.save(force_insert=True)`, for a row that has its key."""
    sql, fields = _inserting(type(row))
    write(sql, _for_the_database(fields, [getattr(row, field.attname) for field in fields]))
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def update(model: type[Model], columns: Mapping[str, Any], where: Mapping[str, Any]) -> int:
    """As `model.objects.filter(**where).update(**columns)`, where each condition is that a column equals a value."""
    sql, fields = _updating(model, tuple(columns), tuple(where))
    return write(sql, _for_the_database(fields, [*columns.values(), *where.values()]))


@cache
def _inserting(model: Any) -> tuple[str, list[Any]]:
    fields = list(model._meta.concrete_fields)
    names, slots = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({slots})", fields


@cache
def _updating(model: Any, columns: tuple[str, ...], where: tuple[str, ...]) -> tuple[str, list[Any]]:
    fields = [model._meta.get_field(name) for name in (*columns, *where)]
    pairs = [f'"{field.column}" = %s' for field in fields]
    changes, conditions = ", ".join(pairs[: len(columns)]), " AND ".join(pairs[len(columns) :])
    return f"UPDATE {model._meta.db_table} SET {changes} WHERE {conditions}", fields


def _for_the_database(fields: list[Any], values: list[Any]) -> list[Any]:
    database = connections[DEFAULT_DB_ALIAS]
    return [field.get_db_prep_save(value, database) for field, value in zip(fields, values, strict=True)]


class _Compiled(NamedTuple):
    sql: str
    parameters: Sequence[Any]  # constants, and a slot for each of the caller's values
    tables: list[tuple[Any, list[str]]]  # the model and its columns, and then the same for each joined one


class Query(Generic[Row]):
    """A queryset whose only variables are strings: `Query(lambda id: Run.objects.filter(id=id)).first(id)`.

    `joined` names the foreign keys whose rows are read with it, as `select_related` would.
    """

    def __init__(self, make: Callable[..., QuerySet[Row]], *, joined: Sequence[str] = ()) -> None:
        self._make, self._joined = make, joined
        self._slots = [f"{_SLOT}{name}>" for name in signature(make).parameters]

    def all(self, *values: str) -> list[Row]:
        given = dict(zip(self._slots, values, strict=True))
        parameters = [given.get(parameter, parameter) for parameter in self._compiled.parameters]
        return [self._build(row) for row in execute(self._compiled.sql, parameters)]

    def first(self, *values: str) -> Row | None:
        return next(iter(self.all(*values)), None)

    def among(self, keys: Collection[str]) -> list[Row]:
        """For a query of the form `lambda keys: ….filter(key__in=listed(keys))`."""
        return self.all(json.dumps(list(keys))) if keys else []

    def refresh(self, row: Row) -> None:
        """Read a row again by its key, into the same object."""
        (fresh,) = self.all(row.pk)
        vars(row).update(vars(fresh))

    @cached_property
    def _compiled(self) -> _Compiled:
        queryset = self._make(*self._slots)
        meta = queryset.model._meta
        models: list[Any] = [queryset.model, *(meta.get_field(name).related_model for name in self._joined)]
        tables = [(model, [field.attname for field in model._meta.concrete_fields]) for model in models]
        prefixes = ["", *(f"{name}__" for name in self._joined)]
        columns = [prefix + name for prefix, (_, names) in zip(prefixes, tables, strict=True) for name in names]
        sql, parameters = queryset.values_list(*columns).query.sql_with_params()
        if {parameter for parameter in parameters if _SLOT in str(parameter).lower()} != set(self._slots):
            raise TypeError("a Query must use each variable, and as it is given: `startswith` and the like change it")
        return _Compiled(sql, parameters, tables)

    def _build(self, row: Sequence[Any]) -> Row:
        if not is_postgres():  # SQLite stores times in UTC, with no zone
            row = [each.replace(tzinfo=UTC) if isinstance(each, datetime) else each for each in row]
        values = iter(row)
        instance, *joined = (
            model.from_db(DEFAULT_DB_ALIAS, names, list(islice(values, len(names))))
            for model, names in self._compiled.tables
        )
        for name, other in zip(self._joined, joined, strict=True):
            setattr(instance, name, None if other.pk is None else other)
        return instance


def integer(digits: str) -> RawSQL:
    """A `Query`'s variable as a number."""
    return RawSQL("CAST(%s AS BIGINT)", [digits])


def listed(keys: str) -> RawSQL:
    """Any number of keys as one variable, so that one statement serves them all."""
    if not is_postgres():
        return RawSQL("SELECT value FROM json_each(%s)", [keys])
    # PostgreSQL would expect 100 keys, and might read the whole table for them. Under a limit that it cannot see, it
    # expects few, and looks each one up. A null limit is no limit.
    return RawSQL("SELECT unnest(ARRAY(SELECT json_array_elements_text(%s::json))) LIMIT (SELECT NULL::int)", [keys])
