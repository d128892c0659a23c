"""Whatever hangs for one workspace, another's refund is paid, and its host is told."""

import threading

import pytest

from cases.intake import documents
from sealing.worker import lanes
from sealing.worker.threads import Worker
from tests.support import hanging, openai_server
from tests.support.factories import CaseFactory, DuplicateCaseFactory
from tests.support.gate import Gate
from tests.support.services import eventually

HOOK = 'notify.webhooks.{0} = {{ url = "{1}/{0}", secret = "HOOK" }}\n'


@pytest.fixture
def other(live_gate, upstream, monkeypatch):
    """A second workspace, and a worker with one place, which any call that did not give it up would keep."""
    for slug in ("DEFAULT", "OTHER"):
        monkeypatch.setenv(f"COUNTERFOIL_{slug}_HOOK", hanging.SECRET)
    upstream.answers["/app"] = hanging.OK
    live_gate.load('extends = "store"\n' + HOOK.format("app", upstream.url))
    gate = Gate("other")
    with Worker(places=1).running():
        yield gate


def told(upstream, path):
    return [each.body["type"] for each in upstream.requests if each.target == path]


def refund_and_wait(gate, upstream):
    case, _ = documents.take(document=DuplicateCaseFactory(), actor=gate.actor("host"))
    gate.approve(eventually(case.actions().last))
    eventually(lambda: "action.done" in told(upstream, "/app"))
    assert gate.paid() == [("second-c-1", 10_000)]


@pytest.mark.parametrize("way", [hanging.rechecks, hanging.look_ups, hanging.webhooks], ids=lambda way: way.__name__)
def test_hanging_calls_delay_no_other_workspace(live_gate, other, upstream, way):
    with hanging.hanging(other, way, hanging.PARTIES):
        refund_and_wait(live_gate, upstream)


def test_a_hanging_model_delays_no_other_workspace(live_gate, other, upstream, monkeypatch, settings):
    let_go, settings.COUNTERFOIL_MODEL = threading.Event(), openai_server.MODEL

    def read_and_hang(request):
        return let_go.wait(120) and 400 if openai_server.results(request) else openai_server.calls(("get_order", {}))

    with openai_server.serving(read_and_hang, monkeypatch) as model:
        try:
            for number in range(2):
                documents.take(document=CaseFactory(case_id=f"c-{number}"), actor=other.actor("host"))
            eventually(lambda: len(model.requests) == 4)
            refund_and_wait(live_gate, upstream)
        finally:
            let_go.set()


def test_silent_channels_delay_no_other_workspaces_message(live_gate, other, upstream, monkeypatch):
    let_go, silent = threading.Event(), 33  # more than the threads of any pool of the default size
    upstream.answers["/silent"] = lambda _: let_go.wait(120) and hanging.OK
    for gate, path, count in ((other, "silent", silent), (live_gate, "app", 1)):
        monkeypatch.setenv(f"COUNTERFOIL_{gate.slug.upper()}_CHAT", f"json{upstream.url[4:]}/{path}?rto=120")
        gate.load('extends = "store"\n' + "".join(f'notify.channels.c{n}.secret_url = "CHAT"\n' for n in range(count)))
    try:
        documents.take(document=DuplicateCaseFactory(), actor=other.actor("host"))
        eventually(lambda: len(told(upstream, "/silent")) == silent)
        documents.take(document=DuplicateCaseFactory(), actor=live_gate.actor("host"))
        eventually(lambda: told(upstream, "/app"))
    finally:
        let_go.set()


def test_a_silent_webhook_delays_no_other_webhook_of_its_workspace(live_gate, other, upstream, monkeypatch):
    monkeypatch.setattr(lanes, "MAX_WORK_PER_TOOL", 1)
    monkeypatch.setattr("reviewapp.notifications.webhooks.TIMEOUT_SECONDS", 120)
    let_go = threading.Event()
    upstream.answers["/silent"] = lambda _: let_go.wait(120) and hanging.OK
    live_gate.load('extends = "store"\n' + HOOK.format("silent", upstream.url) + HOOK.format("app", upstream.url))
    try:
        refund_and_wait(live_gate, upstream)
        eventually(lambda: told(upstream, "/silent") == ["action.waiting"])
    finally:
        let_go.set()
