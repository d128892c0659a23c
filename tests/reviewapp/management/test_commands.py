"""What every command does with a newcomer's slips."""

import runpy
import socket

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command, get_commands

from config import manage
from ledger import audit
from tests.support.commands import command_output
from tests.support.installation import ROOT


def run(*arguments):
    return manage.main(["counterfoil", *arguments], sdk_commands=["verify"])


def test_help_says_what_each_command_does(capsys):
    assert run("--help") == 0
    listed = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()[2:])
    assert listed.keys() == {"verify", *(name for name, app in get_commands().items() if app == "reviewapp")}
    assert listed["freeze"] == "Stop every dispatch that has not begun"
    assert run("no_such_command") == 2


@pytest.mark.parametrize("name", ["verify", "erase"])
def test_help_explains_a_command_of_the_sdk_or_the_server(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        run("help", name)
    assert capsys.readouterr().out.startswith(f"usage: counterfoil {name}")


@pytest.mark.parametrize("name", ["serve", "demo"])
def test_a_port_that_does_not_exist_is_wrong_use(name):
    with pytest.raises(CommandError, match="from 1 to 65535"):
        call_command(name, "--port", "99999")


def test_a_port_in_use_is_said_so_before_any_address_is_printed(gate, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CommandError, match="Cannot listen"):
        call_command("serve", "--port", taken.getsockname()[1])
    assert capsys.readouterr().out == ""


def test_a_home_that_cannot_be_made_is_named(settings, tmp_path):
    (tmp_path / "file").touch()
    settings.COUNTERFOIL_HOME = tmp_path / "file" / "home"
    with pytest.raises(CommandError, match="file/home"):
        call_command("init")


def test_the_wrong_file_as_a_checkpoint_is_no_finding_against_the_ledger(gate):
    with pytest.raises(CommandError, match="not a checkpoint"):
        call_command("verify_ledger", "--checkpoint", ROOT / "LICENSE")
    assert audit.last_result() is None


@pytest.mark.parametrize(
    "name",
    [
        "COUNTERFOIL_URL",
        "COUNTERFOIL_ORIGIN",
        "COUNTERFOIL_LOG",
        "COUNTERFOIL_OVERDUE_SECONDS",
        "DATABASE_URL",
        "REDIS_URL",
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not_shown(name, monkeypatch):
    monkeypatch.setenv(name, "ana:pass word@db")
    with pytest.raises(ImproperlyConfigured, match=f"^{name} must be") as raised:
        runpy.run_path(str(ROOT / "config/settings/deployment.py"))
    assert "pass word" not in str(raised.value)


def test_feeding_says_why_a_case_goes_to_a_person(gate, tmp_path):
    (path := tmp_path / "case.json").write_text('{"case_id": "c-1", "exception": "damaged"}')
    assert "No rule covers this exception. No model is set. order is absent." in command_output(
        tmp_path, "feed_cases", path
    )


HEADER = "id,Created date (UTC),Amount,Amount Refunded,Currency,Status,Description\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", HEADER), ("a.csv", HEADER + "ch_1,2026-03-20 10:00:00,9.00,0.00,eur,Paid,Lamp\n"), ("a.json", "[]")],
)
def test_feeding_a_file_that_has_no_cases_says_so(gate, tmp_path, capsys, name, text):
    (path := tmp_path / name).write_text(text)
    assert command_output(tmp_path, "feed_cases", "--json", path) == ""
    assert capsys.readouterr().err.startswith(f"{path} has no cases.")


def test_a_backtest_with_no_history_does_not_say_that_nothing_would_change(gate, tmp_path):
    (tmp_path / "policy.toml").write_text('extends = "store"')
    assert "the candidate was not tested" in command_output(tmp_path, "backtest", "--policy", tmp_path)
