import threading

import psycopg
import pytest
from django.db import OperationalError, connection, transaction

from ledger.queries import execute, write
from tests.support.services import eventually

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("committing_db")]


@pytest.mark.parametrize("default", ["read committed", "repeatable read"])
def test_a_read_behind_a_lock_sees_what_its_holder_wrote_during_the_wait(default):
    def write_and_release():
        eventually(lambda: other.execute("SELECT FROM pg_locks WHERE objid = 77 AND NOT granted").rowcount)
        other.execute("INSERT INTO numbers VALUES (1)")
        other.execute("SELECT pg_advisory_unlock(77)")

    with psycopg.connect(connection.cursor().connection.info.dsn, autocommit=True) as other:
        other.execute("CREATE TABLE numbers (number int); SELECT pg_advisory_lock(77)")
        (holder := threading.Thread(target=write_and_release)).start()
        execute("SELECT set_config('default_transaction_isolation', %s, false)", [default])
        with transaction.atomic():
            execute("SELECT pg_advisory_xact_lock(77)")
            seen = execute("SELECT number FROM numbers")
        holder.join()
        write("RESET default_transaction_isolation; DROP TABLE numbers")
    assert seen == [(1,)]


def test_no_value_is_part_of_the_sql_that_the_server_would_log():
    ((statement, value),) = execute("SELECT current_query(), %s", ["12 Elm St"])
    assert (value, value in statement) == ("12 Elm St", False)


def test_a_lost_connection_is_an_error_and_the_next_one_works():
    with pytest.raises(OperationalError), transaction.atomic():
        execute("SELECT pg_terminate_backend(pg_backend_pid())")
    assert execute("SELECT 1") == [(1,)]


def test_a_frequent_statement_is_prepared_on_a_direct_connection():
    for number in range(4):
        execute("SELECT %s::int AS often", [number])
    assert execute("SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE '%%AS often'") == [(1,)]
