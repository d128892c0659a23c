"""A made-up helpdesk that is unlike Zendesk in every part: forms, Markdown, a fixed key, two routes and no stamps."""

import hmac
import json
import time

import pytest

from sealing.models import Action, Run
from sealing.refusals import Malformed
from sealing.runs.lifecycle import opening_of
from tests.support.zendesk.support import Support

POLICY = """
extends = "helpdesk"
[helpdesk]
url = "URL"
host = "default-host"
case_prefix = "thread/"
format = "markdown"
secret_headers = { X-Key = "DESK_KEY" }
me = { http = { method = "GET", url = "/whoami" }, id = "$.login" }
requester = { http = { method = "GET", url = "/threads/{ticket}" }, email = "$.contact.mail" }
note = { method = "POST", url = "/threads/{ticket}/memo", encoding = "form", body = { memo = { text = "{text}" } } }
reply = { method = "POST", url = "/send", encoding = "form", body = { thread = "{ticket}", text = "{text}" } }
[helpdesk.webhook]
secret = "DESK_KEY"
signature_header = "X-Sig"
timestamp_header = "X-Time"
signed = "v0:{timestamp}:{body}"
algorithm = "sha512"
prefix = "v0="
ticket = ["$.thread.key", "$.key"]
[helpdesk.ticket]
http = { method = "GET", url = "/threads/{ticket}" }
id = "$.key"
requester = "$.contact.login"
closed = "@.archived == true"
[helpdesk.comments]
items = "$.entries"
newest_first = true
id = "$.n"
author = "$.from.login"
text = "$.content"
public = "@.kind == 'mail'"
vouched = "@.dkim == 'pass'"
[helpdesk.comments.http]
method = "POST"
url = "/entries"
body = { of = "{ticket}", after = "{cursor?}" }
pages = { items = "$.entries", next = "$.onward", argument = "cursor" }
"""


def entry(n, content, login="ada", kind="mail"):
    return {"n": n, "from": {"login": login}, "content": content, "kind": kind, "dkim": "pass"}


@pytest.fixture
def run(gate, upstream, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_DEFAULT_DESK_KEY", "k3y-of-the-desk")
    gate.load(POLICY.replace("URL", upstream.url))
    pages = {
        None: {"entries": [entry(4, "Both, in fact."), entry(3, "Hi.", login="bot")], "onward": "c"},
        "c": {"entries": [entry(2, "Risky.", kind="memo"), entry(1, "A mug broke.")]},
    }
    upstream.answers |= {
        "/whoami": (200, {"login": "bot"}),
        "/threads/T-9": (200, {"key": "T-9", "contact": {"login": "ada", "mail": "ada@example.com"}}),
        "/entries": lambda request: (200, pages[request.body.get("after")]),
        "/threads/T-9/memo": (201, {}),
        "/send": (201, {}),
    }
    body, at = json.dumps({"key": "T-9"}).encode(), str(int(time.time()))
    signature = hmac.digest(b"k3y-of-the-desk", f"v0:{at}:".encode() + body, "sha512").hex()
    assert Support(gate, None).deliver(body, {"X-Sig": f"v0={signature}", "X-Time": at}).status_code == 200
    gate.work()
    return Run.objects.get()


def sent_to(upstream, path):
    return [request.body for request in upstream.requests if request.target == path]


def test_a_policy_alone_connects_it(gate, upstream, run):
    support = Support(gate, None)
    (shown,) = support.runs("T-9")
    assert (shown["case_id"], shown["messages"]) == ("thread/T-9", ["A mug broke.", "Both, in fact."])
    assert opening_of(run).subject == {"requester": "ada", "email": "ada@example.com"}
    action = gate.propose(run, "escalate")
    support.reply(run, "Thank you for your *message* {{x}}.")
    gate.work()
    assert sent_to(upstream, "/send") == [{"thread": "T-9", "text": r"Thank you for your \*message\* { {x}}."}]
    (memo,) = sent_to(upstream, "/threads/T-9/memo")
    assert action.id in memo["memo[text]"]
    assert {request.headers["X-Key"] for request in upstream.requests} == {"k3y-of-the-desk"}


def test_with_no_way_to_look_it_up_a_lost_post_is_never_sent_again(gate, upstream, run, time_machine):
    upstream.answers["/send"] = lambda _: None
    Support(gate, None).reply(run, "Thank you for your message.")
    for hours in (0, 1, 7):
        time_machine.move_to(time.time() + hours * 3600)
        gate.work()
    assert (len(sent_to(upstream, "/send")), Action.objects.get().state) == (1, "quarantined")


@pytest.mark.parametrize(
    ("was", "now", "words"),
    [
        ('closed = "', 'stamp = "$.v"\nclosed = "', "note: needs the slot {stamp}"),
        ('thread = "{ticket}"', 'thread = "{ticket}", to = "{email}"', "nothing to put in the slot {email}"),
        ("v0:{timestamp}:", "v0:", "must have {timestamp}"),
        ("@.dkim == 'pass'", "dkim is good", "vouched: not a JSONPath"),
        ('extends = "helpdesk"', 'extends = "store"', 'add "helpdesk" to `extends`'),
        ('url = "URL"', 'url = "desk.example"', "whole http:// or https:// address"),
    ],
)
def test_a_description_that_could_not_work_is_refused(gate, was, now, words):
    with pytest.raises(Malformed) as caught:
        gate.load(POLICY.replace(was, now).replace("URL", "https://desk.example"))
    assert words in caught.value.detail
