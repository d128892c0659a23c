"""The statements of the hot path, built once.

Building a query costs the ORM several times what running it costs the database, and PostgreSQL then plans it anew.
Here each is compiled on first use, and prepared on the server.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model, QuerySet
from django.db.models.query import ModelIterable, get_related_populators

Row = TypeVar("Row")


def is_postgres() -> bool:
    return connections[DEFAULT_DB_ALIAS].vendor == "postgresql"


def execute(sql: str, values: Sequence[Any] = ()) -> list[Any]:
    """Run one statement in Django's connection and transaction, and return its rows, if it has any."""
    connection: Any = connections[DEFAULT_DB_ALIAS]
    if connection.vendor != "postgresql":
        with connection.cursor() as cursor:
            return cursor.execute(sql, values).fetchall()
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    connection.validate_no_broken_transaction()
    if connection.queries_logged:
        connection.queries_log.append({"sql": sql, "time": "0"})
    with connection.wrap_database_errors:
        cursor = _cursor(connection.connection, sql).execute(sql, values, prepare=True)
        return cursor.fetchall() if cursor.rownumber is not None else []


def _cursor(raw: Any, sql: str) -> Any:
    """One for each statement, so that it keeps its adapters. Django's own bind on the client, and cannot prepare."""
    cursors = vars(raw).setdefault("counterfoil_cursors", {})
    if sql not in cursors:
        from psycopg import Cursor

        raw.prepare_threshold = 0  # Django turns preparing off
        cursors[sql] = Cursor(raw)
    return cursors[sql]


@dataclass(frozen=True)
class _Compiled:
    sql: str
    values: Sequence[Any]
    build: Callable[[list[Any]], Iterable[Any]]


class Query(Generic[Row]):
    """A queryset whose only variables are strings: `Query(lambda id: Run.objects.filter(id=id)).first(id)`."""

    def __init__(self, make: Callable[..., QuerySet[Any, Row]]) -> None:
        self._make = make
        self._compiled: dict[int, _Compiled] = {}

    def all(self, *values: str) -> list[Row]:
        slots = {f"<slot {index}>": value for index, value in enumerate(values)}
        if (compiled := self._compiled.get(len(values))) is None:
            compiled = self._compiled[len(values)] = _compile(self._make(*slots))
        return list(compiled.build(execute(compiled.sql, [slots.get(each, each) for each in compiled.values])))

    def first(self, *values: str) -> Row | None:
        return next(iter(self.all(*values)), None)

    def refresh(self, row: Model) -> None:
        """Read a row again by its key, with whatever the query joins to it."""
        (fresh,) = self.all(row.pk)
        vars(row).update(vars(fresh))


def insert(row: Model) -> None:
    """Insert a row that has its key already."""
    fields = row._meta.concrete_fields
    execute(_insert_sql(type(row)), _prepared(type(row), {it.attname: getattr(row, it.attname) for it in fields}))
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def update(row: Model, columns: Mapping[str, Any], *, where: Mapping[str, Any], durable: bool = True) -> bool:
    """Set a row's columns if those in `where` still have these values, and say whether they did.

    Without `durable`, a statement that stands alone need not wait for the disk: for what a crash may as well undo.
    """
    model, where = type(row), {row._meta.pk.attname: row.pk, **where}
    compared = {name: value for name, value in where.items() if value is not None}
    sql = _update_sql(model, tuple(columns), tuple((name, name in compared) for name in where))
    if not durable and is_postgres() and not connections[DEFAULT_DB_ALIAS].in_atomic_block:
        sql += ", set_config('synchronous_commit', 'off', true)"
    return bool(execute(sql, [*_prepared(model, columns), *_prepared(model, compared)]))


def _compile(queryset: Any) -> _Compiled:
    compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
    sql, values = compiler.as_sql()
    converters = compiler.get_converters([column for column, _, _ in compiler.select])
    if queryset._iterable_class is not ModelIterable:
        return _Compiled(sql, values, lambda rows: map(tuple, compiler.apply_converters(rows, converters)))
    own = compiler.klass_info["select_fields"]
    names = [compiler.select[index][0].target.attname for index in own]
    joined = get_related_populators(compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS)  # type: ignore[call-arg]

    def build(rows: list[Any]) -> Iterable[Model]:
        for row in compiler.apply_converters(rows, converters):
            instance = queryset.model.from_db(DEFAULT_DB_ALIAS, names, row[own[0] : own[-1] + 1])
            for populator in joined:
                populator.populate(row, instance)
            yield instance

    return _Compiled(sql, values, build)


def _prepared(model: Any, columns: Mapping[str, Any]) -> list[Any]:
    connection = connections[DEFAULT_DB_ALIAS]
    return [
        value
        if value is None or type(value) in (str, int, bool)
        else model._meta.get_field(name).get_db_prep_save(value, connection)
        for name, value in columns.items()
    ]


@cache
def _insert_sql(model: Any) -> str:
    columns = [f'"{field.column}"' for field in model._meta.concrete_fields]
    return f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))})"


@cache
def _update_sql(model: Any, columns: tuple[str, ...], where: tuple[tuple[str, bool], ...]) -> str:
    def column(name: str) -> str:
        return f'"{model._meta.get_field(name).column}"'

    assignments = ", ".join(f"{column(name)} = %s" for name in columns)
    conditions = " AND ".join(f"{column(name)} {'= %s' if compared else 'IS NULL'}" for name, compared in where)
    return f"UPDATE {model._meta.db_table} SET {assignments} WHERE {conditions} RETURNING 1"
