"""Several statements to a round trip must behave as they do one by one."""

import os
import signal
import threading

import psycopg
import pytest
from django.db import DatabaseError, DataError, OperationalError, close_old_connections, connection, transaction

from ledger.models import Event
from ledger.pipeline import Pipeline
from ledger.statements import Read, execute, together
from tests.support.services import eventually

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("committing_db")]

ADD = "INSERT INTO numbers VALUES (%s)"
ALL = "SELECT number FROM numbers ORDER BY 1"


@pytest.fixture
def other():
    """A second connection to the test's database, which has a table of numbers."""
    with psycopg.connect(connection.cursor().connection.info.dsn, autocommit=True) as made:
        made.execute("CREATE TABLE numbers (number int)")
        yield made
        made.execute("DROP TABLE numbers")


def test_each_statement_has_its_own_rows_whatever_the_types_of_its_values():
    values = [1, 2**40, "it's 100%s", None, True]
    reads = [Read("SELECT %s::text", [value]) for value in values]
    together(*reads)
    assert [read.rows for read in reads] == [[("1",)], [(str(2**40),)], [("it's 100%s",)], [(None,)], [("true",)]]


def test_nothing_of_a_failed_trip_is_kept_and_the_connection_goes_on(other):
    with pytest.raises(DataError, match="division by zero"), transaction.atomic():
        together(Read(ADD, [1]), Read("SELECT 1 / %s", [0]), Read(ADD, [2]))
    with transaction.atomic():
        execute(ADD, [3])
        assert other.execute(ALL).fetchall() == []
    assert other.execute(ALL).fetchall() == [(3,)]


def test_a_statement_first_prepared_in_a_savepoint_that_rolls_back_still_runs(other):
    with transaction.atomic():
        execute(ADD, [1])
        with pytest.raises(DataError), transaction.atomic():
            execute("INSERT INTO numbers VALUES (6 / %s)", [0])
        execute("INSERT INTO numbers VALUES (6 / %s)", [3])
    assert other.execute(ALL).fetchall() == [(1,), (2,)]


@pytest.mark.parametrize("default", ["read committed", "repeatable read"])
@pytest.mark.parametrize("begun_by_the_orm", [False, True])
def test_a_read_behind_a_lock_sees_what_its_holder_wrote_during_the_wait(other, default, begun_by_the_orm):
    def write_and_release():
        eventually(lambda: other.execute("SELECT FROM pg_locks WHERE objid = 77 AND NOT granted").rowcount)
        other.execute(ADD, [1])
        other.execute("SELECT pg_advisory_unlock(77)")

    other.execute("SELECT pg_advisory_lock(77)")
    (holder := threading.Thread(target=write_and_release)).start()
    execute("SELECT set_config('default_transaction_isolation', %s, false)", [default])
    with transaction.atomic():
        if begun_by_the_orm:
            assert not Event.objects.filter(stream="none").exists()
        together(Read("SELECT pg_advisory_xact_lock(77)", []), read := Read(ALL, []))
    holder.join()
    execute("RESET default_transaction_isolation")
    assert read.rows == [(1,)]


def test_a_connection_lost_on_the_way_is_an_error_and_the_next_one_works(other):
    with pytest.raises(OperationalError), transaction.atomic():
        together(Read(ADD, [1]), Read("SELECT pg_terminate_backend(pg_backend_pid())", []), Read(ALL, []))
    assert execute(ALL) == []


@pytest.mark.parametrize("change", ["ALTER TABLE numbers ALTER number TYPE bigint", "DEALLOCATE ALL"])
def test_a_statement_gone_stale_fails_once_on_its_connection(other, change):
    connection.close()
    connection.close_pool()  # or its other connections would each fail once too
    execute(ALL)
    connection.cursor().execute(change)
    with pytest.raises(DatabaseError):
        execute(ALL)
    close_old_connections()  # as at the end of a request or a task
    assert [execute(ALL) for _ in range(3)] == [[]] * 3


def test_an_interrupted_trip_leaves_no_answer_for_a_later_one_to_take():
    def interrupt(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGUSR1, interrupt)
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as own:
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGUSR1]).start()
        with pytest.raises(TimeoutError):
            Pipeline.of(own).run([("SELECT pg_sleep(3)", [])])
        signal.signal(signal.SIGUSR1, before)
        with pytest.raises(psycopg.OperationalError):
            Pipeline.of(own).run([("SELECT 1", [])])
