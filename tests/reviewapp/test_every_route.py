"""Every route in the URLconf, as each role, as a stranger who holds every role elsewhere, and as nobody."""

import json
import re
from collections import defaultdict

import pytest
from django.db import transaction
from django.test import Client

from agents.logs.conversation import Conversation, Text
from agents.observing.intake import observe
from cases.cohorts.freezing import Criterion, freeze
from cases.files.reader import Entry
from cases.workflow.runs import case_of
from ledger.models import Event
from sealing.actions import resolutions, transitions
from sealing.checks.values import Proposal
from sealing.ids import ID
from sealing.models import Token
from sealing.runs import tokens
from sealing.workspaces.actors import PEOPLE
from tests.support.desk import PAYABLES, logged_in, login, quarantined, routes
from tests.support.escrow import Escrow
from tests.support.factories import CaseFactory
from tests.support.gate import Gate
from tests.support.policy_changes import proposed

SECRET = "zanzibar"  # in the names of all that the workspace holds
PUBLIC = re.compile(
    r"$|admin/login/|healthz|\.well-known/|api/v1/($|schema|s(tripe|hopify)/webhooks|helpdesk/webhooks|ledger/)"
)
HOSTS = {"host", "run"}
# Who can change anything, by the end of the route. On any other route, an auditor still cannot.
WRITERS = {
    "approve": {"reviewer"}, "reject": {"reviewer"}, "ask": {"reviewer"}, "lower": {"reviewer"}, "amend": {"reviewer"},
    "assign": {"reviewer", "operator"}, "resolve": {"operator"}, "freeze": {"operator"}, "role": {"operator"},
    "revoke": {"operator"}, "renew": {"operator"}, "withdraw": HOSTS, "calls": HOSTS, "replies": HOSTS,
    "messages": {"host"}, "close": {"host"}, "mark": {"reviewer", "operator"},
}  # fmt: skip
FOLLOW_UPS = {"resume": {"reviewer", "operator"}, "close": {"reviewer", "operator"}}  # of a stopped resolution


class World:
    """A workspace with one of everything that a route can name."""

    def __init__(self, gate):
        gate.load(PAYABLES)
        self.other, self.run = Gate("other"), gate.run_on(CaseFactory(case_id=SECRET))
        self.action = gate.propose(self.run, "refund", {"amount_minor": 500}, rationale=SECRET)
        self.lost = quarantined(gate)
        self.resolution, self.stopped = (self._resolution(gate, build) for build in "12")
        transitions.void(resolutions.steps_of(self.stopped)[0], why="facts_changed", detail=SECRET)
        gate.token("agent", f"{SECRET}-agent")
        login(gate, "auditor", name=f"{SECRET}-auditor")
        entries = [Entry("line 1", CaseFactory(case_id=SECRET, expected={"tool": "escalate"}))]
        cohort, _ = freeze(entries=entries, scripts={}, model="", criterion=Criterion(), actor=gate.actor("operator"))
        untrue = Conversation(id=SECRET, steps=[Text(index=0, kind="reply", text="I have refunded your order.")])
        self.ids = {
            "watch": observe(conversation=untrue, actor=gate.actor("host"))[0].id,
            "action": self.action.id,
            "resolution": self.resolution.id,
            "run": self.run.id,
            "case": case_of(self.run).id,
            "token": Token.objects.get(role="agent").id,
            "execution": Escrow(gate).agree(brief=SECRET).id,
            "cohort": cohort.id,
            "change": proposed(gate, f"{SECRET}-operator", why=SECRET),
        }

    def _resolution(self, gate, build):
        steps = [Proposal(tool="deploy", input={"build": build, "to": f"{SECRET}-{n}"}) for n in range(2)]
        return resolutions.propose(run=self.run, steps=steps, actor=gate.actor("host"))

    def path(self, route):
        ids = self.ids | {"webhook": "default"} | ({"action": self.lost.id} if "resolve" in route else {})
        if ending(route) in FOLLOW_UPS:
            ids["resolution"] = self.stopped.id
        if route.startswith("api/"):
            ids["case"] = SECRET
        # A parameter is filled by the noun before it. For a new noun, add a row to the world.
        return "/" + re.sub(r"(\w+?)(s?)/<[^>]+>", lambda noun: f"{noun[1]}{noun[2]}/{ids[noun[1]]}", route)

    def post(self, client, route):
        """With a body that the right role would succeed with."""
        whole = "resolution" in route
        path, seal = self.path(route), {"seal": (self.resolution if whole else self.action).seal, "note": "Why."}
        if route.startswith("admin/"):
            form = {"amount": "1", "outcome": "done", "evidence": "Seen.", "frozen": "yes", "role": "reviewer"}
            form |= {"step": 0, "cause": "reply:action", "mark": "right", "step1-drop": "on"}
            return client.post(path, seal | form | {"name": f"{SECRET}-auditor", "workspace": "default"})
        bodies = dict.fromkeys(("approve", "reject", "ask"), seal) | {
            "amend": seal | ({"steps": [None, {"build": "3"}]} if whole else {"input": {"amount_minor": 1}}),
            "resolutions": {"steps": [{"tool": "deploy", "input": {}}]},
            "resolve": {"outcome": "done", "evidence": {"seen": True}},
            "calls": {"tool": "get_order", "arguments": {}},
            "actions": {"tool": "escalate", "input": {}},
            "messages": {"text": "Hello."},
            "replies": {"text": "Hello."},
        }
        bodies |= {name: {"note": "Why."} for name in FOLLOW_UPS if whole}
        return client.post(path, json.dumps(bodies.get(ending(route), {})), content_type="application/json")


def ending(route):
    return route.rstrip("/").rpartition("/")[2]


def walk(world, clients, wanted):
    """Check what holds on every route, and return who wrote on each. Every request starts from the same world."""
    ours, writers = Event.objects.exclude(stream=world.other.workspace.id), defaultdict(set)
    before = ours.count()
    for route in wanted:
        for who, client in clients.items():
            undo, where = transaction.savepoint(), f"{who} on {route}"
            got = client.get(world.path(route), follow=who == "stranger")  # a form's address leads to its page
            assert ours.count() == before, f"GET wrote: {where}"
            posted = world.post(client, route)
            if ours.count() != before:
                writers[route].add(who)
            transaction.savepoint_rollback(undo)
            for answer in (got, posted):
                assert answer.status_code < 500 or route == "healthz", where
                if who in ("stranger", "nobody"):
                    check_shut_out(world, route, who, answer)
    return writers


def check_shut_out(world, route, who, answer):
    where = f"{who} on {route}"
    if "<" not in route or answer.status_code != 302:  # a redirect to the login repeats the address
        shown = answer.content.decode(errors="replace").replace(world.path(route), "")
        shown = re.sub(r'<section[^>]* id="typed".*?</section>', "", shown, flags=re.DOTALL)  # their own words
        assert not any(text in shown for text in (SECRET, *world.ids.values())), where
    if PUBLIC.match(route):
        return
    if who == "nobody":
        assert answer.status_code == 401 or answer.get("Location", "").startswith("/admin/login/"), where
    elif "<" in route and not led_to_a_list(answer):
        assert answer.status_code in (400, 403, 404, 405), where


def led_to_a_list(answer):
    """A GET of a form on a list leads to that list, which is the stranger's own."""
    return getattr(answer, "redirect_chain", None) and not ID.search(answer.request["PATH_INFO"])


def check_writers(writers, wanted):
    for route in wanted:
        assert writers[route].isdisjoint({"auditor", "stranger", "nobody"}), route
        expected = WRITERS | (FOLLOW_UPS if "resolution" in route else {})
        if ending(route) in expected and "execution" not in route:
            assert writers[route] == expected[ending(route)], route


@pytest.fixture
def world(gate):
    return World(gate)


def test_every_admin_route_is_scoped_to_its_workspace_and_roles(gate, world):
    clients = {role.value: logged_in(gate, role) for role in PEOPLE}
    clients |= {"stranger": logged_in(world.other, *PEOPLE), "nobody": Client()}
    wanted = [route for route in routes() if route.startswith("admin/") and "logout" not in route]
    wanted.remove("admin/(?P<url>.*)$")  # Django's, which sends every unknown address to the login
    assert not any(ending(route) in ("add", "delete", "history", "permissions") for route in wanted)
    check_writers(walk(world, clients, wanted), wanted)

    stranger = clients["stranger"]
    for route in ("sealing/action", "sealing/run", "cases/case"):
        for term in (SECRET, f"o-{SECRET}", *world.ids.values()):
            assert b"data-row" not in stranger.get(f"/admin/{route}/", {"q": term}).content
    assert b"<strong>0</strong> Waiting for approval" in stranger.get("/admin/").content


def test_every_rest_route_is_scoped_to_its_workspace_and_roles(gate, world):
    secrets = {role: gate.token(role, None) for role in ("host", "agent", "reviewer", "auditor", "operator")}
    secrets["run"] = tokens.issue_for_run(world.run, gate.actor("host"))
    clients = {who: Client(headers={"Authorization": f"Bearer {secret}"}) for who, secret in secrets.items()}
    wanted = [route for route in routes() if not route.startswith("admin/") and ending(route) != "schema"]
    check_writers(walk(world, clients | {"nobody": Client()}, wanted), wanted)

    named = [route for route in wanted if "<" in route or ending(route) in ("actions", "resolutions", "executions")]
    for role in ("host", "reviewer", "auditor", "operator"):
        assert not walk(world, {"stranger": world.other.api(role).client}, named)
