import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date

import httpx2
import pytest

from config.asgi import build
from counterfoil import Client, NotDone, Refused, Unavailable, gated
from counterfoil.commands import verify
from sealing.models import Run
from tests.support import escrow
from tests.support.factories import DuplicateCaseFactory
from tests.support.served import serving
from tests.support.services import eventually, free_port


@dataclass
class Release:
    version: str
    on: date


class LosesAnswers(httpx2.HTTPTransport):
    """The gate acts on the first request to this path, and its answer never arrives."""

    def __init__(self, path):
        super().__init__()
        self.path, self.sent = path, 0

    def handle_request(self, request):
        response = super().handle_request(request)
        if request.url.path.endswith(self.path):
            self.sent += 1
            if self.sent == 1:
                response.close()
                raise httpx2.ReadError("lost")
        return response


def losing(served, path):
    return Client(served.url, served.gate.token("host", None), http=httpx2.Client(transport=LosesAnswers(path)))


@pytest.fixture
def run(served):
    with served.client("host").open_run("Ship it.", subject={"team": "web"}) as run:
        yield run


def test_a_host_posts_a_case_and_waits_while_a_reviewer_approves_it(served):
    served.gate.load('extends = "store"')
    host, reviewer = served.client("host"), served.client("reviewer")
    action = host.post_case(DuplicateCaseFactory(case_id="shop/7 ü?")).action
    assert host.wait(action, timeout=0.05).state == "waiting"
    with pytest.raises(Refused, match="wrong_role"):
        host.approve(action)
    reviewer.approve(served.next_waiting())
    assert host.wait(action).state == host.case("shop/7 ü?").action.state == "done"
    assert served.gate.paid() == [("second-shop/7 ü?", 10_000)]


def test_the_async_client_follows_an_amendment_to_its_permit(served):
    async def propose(token):
        async with served.async_client(token) as gate:
            run = await gate.own_run()
            return await run.wait(await run.propose("publish", {"version": 2}, rationale="It is ready."))

    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(asyncio.run, propose(served.gate.token("agent", None)))
        served.client("reviewer", "bea").approve(served.client("reviewer").amend(served.next_waiting(), {"version": 1}))
        assert (outcome.result().state, outcome.result().input) == ("permitted", {"version": 1})
    assert outcome.result().permit not in repr(outcome.result())


def test_a_host_takes_an_escrow_to_its_proof_and_an_auditor_takes_a_bundle_that_verifies(served, tmp_path):
    served.gate.load('extends = "store"')
    escrow.Escrow(served.gate)
    host = served.client("host")
    assert host.cancel(host.agree(**escrow.TERMS).id).state == "cancelled"
    execution = host.fund(host.agree(**escrow.TERMS).id, "pm_card_visa")
    host.wait(served.client("reviewer").approve(served.next_waiting(), "Agreed."))
    eventually(lambda: host.execution(execution.id).state == "awaiting_proof")
    for too_early in (lambda: host.dispute(execution.id, "Late."), lambda: host.propose_ruling(execution.id, 1)):
        with pytest.raises(Refused, match="wrong_state"):
            too_early()
    (tmp_path / "report.pdf").write_bytes(escrow.PDF)
    assert host.prove(execution.id, file=tmp_path / "report.pdf").state != "awaiting_proof"

    (tmp_path / "bundle.json").write_bytes(served.client("auditor").run(execution.run).bundle())
    key = served.http.get(f"{served.url}/api/v1/ledger/key").text.strip()
    assert verify.main([str(tmp_path / "bundle.json"), "--key", key]) == 0


def test_a_list_is_gathered_from_all_its_pages(served, run):
    ids = [run.propose("publish", {"n": n}).id for n in range(3)]

    def two_at_a_time(request):
        request.url = request.url.copy_set_param("limit", 2)

    served.http.event_hooks = {"request": [two_at_a_time]}
    assert [action.id for action in served.client("reviewer").actions(state="waiting")] == ids[::-1]


def test_a_lost_answer_is_asked_for_again_without_a_second_run(served):
    with losing(served, "/runs") as gate:
        assert [gate.open_run("Ship it.").id] == list(Run.objects.values_list("id", flat=True))


def test_a_wait_outlasts_a_restart_of_the_gate(live_gate):
    live_gate.load('extends = "general"')
    port, asked = free_port(), threading.Event()
    http = httpx2.Client(event_hooks={"request": [lambda request: "wait" in request.url.params and asked.set()]})
    with (
        ThreadPoolExecutor() as pool,
        Client(f"http://127.0.0.1:{port}", live_gate.token("host", None), http=http) as gate,
    ):
        with serving(build(), port):
            action = live_gate.propose(live_gate.open_run(), "publish")
            outcome = pool.submit(gate.wait, gate.action(action.id), 60)
            assert asked.wait(60)
        live_gate.approve(action)
        with serving(build(), port):
            assert outcome.result().permit


def test_no_gate_or_something_else_in_its_place_is_unavailable_and_never_a_refusal(upstream):
    upstream.answers["/api/v1/tools"] = (200, b"<p>Sign in</p>", {"Content-Type": "text/html"})
    for url in (upstream.url, f"http://127.0.0.1:{free_port()}"):
        with Client(url, "cf_token", retries=0) as gate, pytest.raises(Unavailable):
            gate.tools()


def test_a_gated_function_runs_once_with_what_was_approved_in_its_own_types(served, run):
    ran = []

    @gated("deploy_production", run=run, unsealed=["log"])
    def deploy(release: Release, log, force: bool = False):
        log.append((release, force))
        return {"url": f"https://example.com/{release.version}"}

    with ThreadPoolExecutor() as pool:
        first = pool.submit(deploy, Release("1.4", date(2026, 1, 5)), ran)
        shown = served.next_waiting()
        assert (shown.input, ran) == ({"release": {"version": "1.4", "on": "2026-01-05"}, "force": False}, [])
        amended = served.client("reviewer").amend(
            shown, shown.input | {"release": {"version": "1.3", "on": "2026-01-06"}}
        )
        served.client("reviewer", "bea").approve(amended)
        assert first.result() == {"url": "https://example.com/1.3"}
    assert deploy(Release("1.4", date(2026, 1, 5)), ran) == first.result()
    assert ran == [(Release("1.3", date(2026, 1, 6)), False)]


def test_a_gated_function_is_not_run_while_it_waits_once_rejected_or_for_another_tool(served, run):
    @gated(wait=0)
    def publish(page):
        pytest.fail("it ran")

    with pytest.raises(NotDone, match="waiting for a person") as waiting:
        publish("home")
    served.client("reviewer").reject(waiting.value.action, "Not today.")
    assert "rejected_before" in gated("publish", otherwise=str)(publish.__wrapped__)("home")

    with pytest.raises(NotDone) as waiting:
        publish("about")
    other = served.client("reviewer").amend(waiting.value.action, {"page": "about"}, tool="write_draft")
    served.client("reviewer", "bea").approve(other)
    with pytest.raises(NotDone):
        publish("about")


def test_only_an_exception_that_proves_it_is_reported_as_a_failure(run):
    @gated(fails_on=(ValueError,))
    def run_tests(suite):
        raise {"unit": ValueError, "slow": TimeoutError}[suite]("password=hunter2")

    for suite, error, state in [("unit", ValueError, "failed"), ("slow", TimeoutError, "quarantined")]:
        with pytest.raises(error):
            run_tests(suite)
        action = run.snapshot().actions[-1]
        assert (action.state, action.result) == (state, {"function": "run_tests", "raised": error.__name__})


def test_a_function_is_not_run_if_the_answer_to_redeeming_is_lost(served):
    with losing(served, "/redeem") as gate, gate.open_run("Test it.") as run, pytest.raises(Unavailable):
        gated("run_tests")(lambda: pytest.fail("it ran"))()
    assert served.client("host").run(run.id).snapshot().actions[0].state == "dispatching"


def test_a_value_that_is_not_json_is_returned_and_the_action_is_still_done(run):
    handle = object()
    assert gated("run_tests")(lambda: handle)() is handle
    assert [(it.state, it.result["not_stored"]) for it in run.snapshot().actions] == [("done", "object")]


def test_a_gated_read_is_bound_and_receipted_and_a_refused_one_never_runs(served, run):
    served.gate.load('extends = "general"\ntools.read_file = { confidential = true, bind = { team = "subject.team" } }')
    read_file = gated("read_file")(lambda team: f"the salaries of {team}")
    with pytest.raises(Refused, match="bound_argument"):
        read_file("board")
    assert read_file("web") == "the salaries of web"
    assert "confidential" in run.snapshot().labels
    with pytest.raises(Refused, match="confidential_run"):
        gated("search")(lambda query: pytest.fail("it leaked"))("the salaries of web")


def test_plain_and_async_functions_work_under_either_client_and_follow_a_plan(served):
    @gated()
    async def run_tests(suite):
        return f"{suite} passed"

    @gated()
    def deploy_preview():
        return "deployed"

    async def under_the_async_client(token):
        plan = [("run_tests", {"suite": "unit"}), ("deploy_preview", {})]
        async with served.async_client(token) as gate, await gate.open_run("Try it.", plan=plan) as run:
            return await run_tests("unit"), await asyncio.to_thread(deploy_preview), (await run.snapshot()).state

    assert asyncio.run(under_the_async_client(served.gate.token("host", None))) == ("unit passed", "deployed", "done")
    with served.client("host").open_run("Try it.") as run:
        assert asyncio.run(run_tests("slow")) == "slow passed"
    assert run.snapshot().state == "closed"
    with pytest.raises(RuntimeError, match="needs a run"):
        deploy_preview()


def test_the_statement_comes_on_request_and_with_a_stopped_reply(run):
    assert run.statement().text == "Nothing has been done in this conversation so far."
    assert run.check_reply("I have refunded $20.00.", language="nl").statement == run.statement("nl")
    assert run.check_reply("Thank you.").statement is None
