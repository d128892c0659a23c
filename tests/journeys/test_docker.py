"""docs/how-to/docker.md, as far as it can be followed with no container engine."""

import json
import os
import re
import threading
import time
from pathlib import Path

import httpx2
import pytest

from sealing.jobs import nudges
from tests.journeys.test_production import assert_cannot_lift_the_triggers
from tests.support.compose import GATE, SERVICES, Stack, instructions
from tests.support.environments import Environment
from tests.support.factories import CaseFactory
from tests.support.installation import ROOT
from tests.support.manual import approve_and_await, blocks, propose_partial_refund
from tests.support.services import LOOPBACK, eventually

SLOW_TOOL = """
extends = "store"
[tools.ship]
risk = "irreversible"
money = false
http = {{ method = "POST", url = "{url}/ship" }}
"""


def step(heading):
    return blocks("how-to/docker.md", heading)[0]


def test_every_queue_has_a_worker():
    commands = [service["command"] for service in SERVICES.values() if "--queues" in service["command"]]
    assert sorted(command[command.index("--queues") + 1] for command in commands) == sorted(nudges.QUEUES)


def test_nothing_runs_as_root_or_listens_beyond_loopback_and_only_the_migration_is_the_owner():
    user = dict(instructions())["USER"]
    assert {service.get("user", user) for service in SERVICES.values()} == {"10001:10001", "postgres", "redis"}
    assert [port for service in SERVICES.values() for port in service.get("ports", ())] == ["127.0.0.1:8000:8000"]
    assert [name for name in GATE if "owner_url" in str(SERVICES[name]["secrets"])] == ["migrate"]
    assert [name for name in GATE if not SERVICES[name]["volumes"][1].get("read_only")] == ["migrate"]


@pytest.mark.outside
def test_the_compose_file_meets_the_specification(tmp_path):
    tools = Environment(tmp_path)
    tools.install("check-jsonschema==0.39.0")  # it carries a copy of the schema
    assert "ok" in tools.run("check-jsonschema", "--builtin-schema", "vendor.compose-spec", ROOT / "compose.yaml")


@pytest.mark.outside
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run each service as its own user")
def test_the_images_commands_pay_a_refund_once_through_a_rotation_a_stop_and_a_restore(upstream):
    with Stack() as stack:
        stack.build()
        assert not list(stack.root.glob("opt/counterfoil/lib/*/site-packages/pytest"))
        stack.follow(step("1."))
        stack.create()
        stack.start_stores()
        stack.start_gate()
        checked = stack.follow(step("3."))
        assert "ok      triggers" in checked and "ok      keys" in checked and "ok      broker" in checked
        assert_passwords_stay_in_their_files(stack)
        assert_cannot_lift_the_triggers((stack.root / ".secrets/app_url").read_text().strip())

        host = client(stack, checked.splitlines()[-1])
        reviewer = client(stack, in_web(stack, "create_token ana --role reviewer").strip())
        refund = propose_partial_refund(host, CaseFactory())
        stack.follow(step("Back up"))
        approve_and_await(reviewer, refund)

        before = host.get("/ledger/key").text
        with pytest.raises(AssertionError, match="Permission denied"):
            in_web(stack, "rotate_keys")
        assert host.get("/ledger/key").text == before
        stack.follow(step("Rotate"))
        assert host.get("/ledger/key").text != before
        eventually(lambda: stack.is_healthy("web"))

        assert_stopping_lets_an_effect_finish(stack, host, reviewer, upstream)
        assert set(stack.stop(*GATE)) == {0}
        assert not stack.is_healthy("web")

        # All but the lines that stop and start services.
        assert "taken_in" in stack.follow(re.sub(r"docker compose (stop|up).*", "true", step("Restore")))
        in_web(stack, "work --once")
        paid = [json.loads(line) for line in in_web(stack, "sandbox_payments --json").splitlines()]
        assert [row["amount_minor"] for row in paid] == [2500]
        in_web(stack, "verify_ledger")


def in_web(stack, command):
    return stack.follow(f"docker compose exec web counterfoil {command}")


def client(stack, token):
    headers = {"Authorization": f"Bearer {token}", "X-Forwarded-Proto": "https"}
    return stack.exits.enter_context(
        httpx2.Client(base_url=f"{stack.url}/api/v1", headers=headers, timeout=120, **LOOPBACK)
    )


def assert_passwords_stay_in_their_files(stack):
    files = [stack.root / ".secrets" / name for name in ("owner_url", "app_url", "redis_url")]
    passwords = [re.search(r":(\w+)@", file.read_text())[1] for file in files]
    for name in set(GATE) - {"migrate"}:
        process = Path(f"/proc/{stack.running[name].pid}")
        assert "Uid:\t10001" in (process / "status").read_text()
        listed = stack.follow(f"docker compose exec {name} cat {process}/environ {process}/cmdline")
        assert not [password for password in passwords if password in listed + stack.log(name)]


def assert_stopping_lets_an_effect_finish(stack, host, reviewer, upstream):
    arrived = threading.Event()

    def slowly(_):
        arrived.set()
        time.sleep(4)
        return 200, {"id": "s-1"}

    upstream.answers["/ship"] = slowly
    (stack.home / "policy.toml").write_text(SLOW_TOOL.format(url=upstream.url))
    in_web(stack, "load_policy .")
    run = host.post("/runs", json={"task": "Ship it."}).json()["id"]
    action = host.post(f"/runs/{run}/actions", json={"tool": "ship", "input": {}}).json()
    reviewer.post(f"/actions/{action['id']}/approve", json={"seal": action["seal"]}).raise_for_status()
    assert arrived.wait(120)
    assert stack.stop("actions") == [0]
    assert (host.get(f"/actions/{action['id']}").json()["state"], len(upstream.posted())) == ("done", 1)
