"""Work that one release leaves unfinished, and that a later one must finish, paying each amount once.

`leave` uses only what release 0.1.0 had. It returns plain JSON, which `finish` takes.
"""

import base64
import time
from urllib.parse import urlsplit

import httpx2

from tests.support.factories import CaseFactory, DuplicateCaseFactory
from tests.support.manual import propose_partial_refund
from tests.support.services import LOOPBACK, eventually, free_port, is_listening

# Permits name the address, so it must outlast the tests' ports. Nothing connects to it.
ADDRESS = "http://localhost:8000"
ROLES = {"shop": "host", "ana": "reviewer", "ben": "reviewer", "olu": "operator", "ida": "auditor"}
POLICY = """
extends = "{base}"
review.two_people_above = {{ USD = 50000, EUR = 50000 }}

[tools.deploy]
risk = "irreversible"
"""
# The bank pays, and neither its answer nor a look-up gets back.
LOSE_THE_REPLY = """
from unittest.mock import patch
from django.core.management import call_command
from cases.rails import BY_NAME
bank = BY_NAME["sandbox"]
def refund(self, attempt, pay=bank.refund):
    pay(self, attempt)
    raise TimeoutError
with patch.object(bank, "refund", refund), patch.object(bank, "find_refund", side_effect=TimeoutError):
    call_command("work", "--once")
"""


class People:
    """A client for each name in ROLES."""

    def __init__(self, installation, tokens):
        self.tokens = tokens
        vars(self).update({name: installation.client(token) for name, token in tokens.items()})

    def action(self, id):
        return self.shop.get(f"/actions/{id}").raise_for_status().json()

    def approve(self, id, by="ana"):
        return post(getattr(self, by), f"/actions/{id}/approve", seal=self.action(id)["seal"])

    def redeem(self, action):
        return self.shop.post("/permits/redeem", json={key: action[key] for key in ("permit", "tool", "input")})

    def report(self, action, outcome):
        post(self.shop, f"/actions/{action['id']}/report", permit=action["permit"], outcome=outcome, evidence="Logged.")


def post(client, path, **body):
    answer = client.post(path, json=body)
    assert answer.is_success, answer.text
    return answer.json()


def set_up(installation, base="store"):
    """Load the policy, and serve with no worker, so that what is approved stays permitted."""
    (installation.folder / "policy").mkdir()
    (installation.folder / "policy/policy.toml").write_text(POLICY.format(base=base))
    installation.run("load_policy", "policy")
    issue = f"[call('create_token', name, role=role) for name, role in {ROLES}.items()]"
    tokens = shell(installation, f"from django.core.management import call_command as call; {issue}").split()
    port = free_port()
    serve = f"import uvicorn; uvicorn.run('config.asgi:application', port={port}, log_config=None)"
    installation.server = installation.start(*installation.launcher, "shell", "--no-imports", "-c", serve)
    installation.url = f"http://127.0.0.1:{port}"
    eventually(lambda: is_listening(port), seconds=120)
    return People(installation, dict(zip(ROLES, tokens, strict=True)))


def shell(installation, code):
    return installation.run("shell", "--no-imports", "-c", code).stdout


def leave(installation, people):
    shop = people.shop
    password = installation.run("create_user", "ana", "--role", "reviewer").stdout.split()[-1]
    ids = {name: propose_partial_refund(shop, CaseFactory(case_id=name))["id"] for name in ("kept", "erased")}
    installation.run("set_payee", "installer", "--account", "acct_installer")
    terms = {"brief": "Fit it.", "amount_minor": 7000, "currency": "USD", "payee": "installer"}
    escrow = post(shop, "/agreements", **terms, proof={"file": {"types": ["text/plain"]}})["id"]
    post(shop, f"/executions/{escrow}/fund", payment_method="pm_card")
    (funding,) = shop.get("/actions", params={"state": "waiting", "limit": 1}).json()["results"]
    for id in (*ids.values(), funding["id"]):
        people.approve(id)
    installation.run("work", "--once")
    installation.run("erase", "--case", "erased")
    assert shop.get(f"/executions/{escrow}").json()["state"] == "awaiting_proof"

    for name in ("lost", "permitted", "waiting"):
        ids[name] = propose_partial_refund(shop, CaseFactory(case_id=name))["id"]
    large = DuplicateCaseFactory(case_id="large")
    for record in (large["order"], *large["payments"]):
        record["amount_minor"] = 60_000
    for case in (large, CaseFactory(case_id="escalated")):
        post(shop, "/cases", **case)
    people.approve(ids["lost"])
    shell(installation, LOSE_THE_REPLY)
    ids |= {name: shop.get(f"/cases/{name}").json()["action"]["id"] for name in ("large", "escalated")}
    for name in ("handed_out", "in_doubt"):
        run = post(shop, "/runs", task="Deploy.")["id"]
        ids[name] = post(shop, f"/runs/{run}/actions", tool="deploy", input={"build": name})["id"]
    for name in ("permitted", "large", "handed_out", "in_doubt"):
        people.approve(ids[name])
    permits = {name: people.action(ids[name]) for name in ("handed_out", "in_doubt")}
    people.redeem(permits["in_doubt"]).raise_for_status()
    people.report(permits["in_doubt"], "in_doubt")

    assert {name: people.action(id)["state"] for name, id in ids.items()} == (
        dict.fromkeys(("kept", "erased"), "done")
        | dict.fromkeys(("lost", "in_doubt"), "quarantined")
        | dict.fromkeys(("permitted", "handed_out"), "permitted")
        | dict.fromkeys(("waiting", "large", "escalated"), "waiting")
    )
    assert paid(installation) == [("pay-erased", 2500), ("pay-kept", 2500), ("pay-lost", 2500)]
    owed = [(f"pay-{name}", 2500) for name in ("erased", "kept", "lost", "permitted", "waiting")]
    return {
        "at": time.time(),
        "tokens": people.tokens,
        "password": password,
        "actions": ids,
        "for_ben": ["large"],
        "pages": [f"/admin/cases/execution/{escrow}/change/"],
        "permits": permits,
        "escrow": escrow,
        "owed": [*owed, ("second-large", 60_000)],
    }


def finish(installation, left):
    """The installation is serving, with a worker."""
    people, ids = People(installation, left["tokens"]), left["actions"]
    assert_the_desk_shows(installation, people, left)

    people.approve(ids["waiting"])
    again = people.ana.post(f"/actions/{ids['large']}/approve", json={"seal": people.action(ids["large"])["seal"]})
    assert again.json()["code"] == "already_approved"
    for name in left["for_ben"]:
        people.approve(ids[name], "ben")
    post(people.ana, f"/actions/{ids['escalated']}/reject", seal=people.action(ids["escalated"])["seal"], note="No.")
    handed_out, in_doubt = left["permits"]["handed_out"], left["permits"]["in_doubt"]
    assert people.redeem(handed_out).is_success
    assert [people.redeem(spent).json()["code"] for spent in (handed_out, in_doubt)] == ["permit_used"] * 2
    for action in (handed_out, in_doubt):
        people.report(action, "done")
    escrow = f"/executions/{left['escrow']}"
    post(people.shop, f"{escrow}/proof", file={"name": "a.txt", "content": base64.b64encode(b"Fitted.").decode()})

    def unfinished():
        return {name: people.action(id)["state"] for name, id in ids.items() if people.action(id)["state"] != "done"}

    try:
        eventually(lambda: unfinished() == {"escalated": "rejected"}, seconds=120)
    except AssertionError:
        raise AssertionError(unfinished()) from None
    eventually(lambda: people.shop.get(escrow).json()["state"] == "paid")
    assert_the_desk_shows(installation, people, left)

    # The fence that the earlier release took still knows of its refund.
    repeat = propose_partial_refund(people.shop, CaseFactory(case_id="kept") | {"case_id": "kept-again"})
    assert "already_done" in {reason["code"] for reason in repeat["reasons"]}, repeat
    assert paid(installation) == sorted(map(tuple, left["owed"]))
    moved = [(row["kind"], row["amount_minor"]) for row in installation.rows("sandbox_escrow")]
    assert moved == [("authorize", 7000), ("capture", 7000), ("transfer", 7000)]
    return people


def paid(installation):
    return sorted((row["payment_ref"], row["amount_minor"]) for row in installation.rows("sandbox_payments"))


def assert_the_desk_shows(installation, people, left):
    with httpx2.Client(base_url=installation.url, follow_redirects=True, timeout=60, **LOOPBACK) as browser:
        browser.get("/admin/login/")
        form = {"username": "ana", "password": left["password"], "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        browser.post("/admin/login/", data=form)
        pages = {"/admin/", *left["pages"]}
        for action in map(people.action, left["actions"].values()):
            pages |= {urlsplit(action["review_url"]).path, f"/admin/sealing/run/{action['run']}/change/"}
        for path in pages:
            page = browser.get(path)
            assert page.status_code == 200 and "login" not in page.url.path, path
            assert "pay-erased" not in page.text, path
