"""Each way for a workspace's calls to hang. A way starts `count` calls, and each is held at `/hang`."""

import threading
from contextlib import contextmanager
from itertools import count as numbers

from tests.support.services import eventually
from tests.support.upstream import Upstream

PARTIES = 10  # tools or recipients: enough lanes that 50 calls are all in flight at once
OK = (200, {"status": "succeeded"})
SECRET = "whsec_" + "A" * 32  # for the secret HOOK
_ids = map(str, numbers())


@contextmanager
def hanging(gate, way, count):
    """The calls hang until the block ends."""
    let_go, held = threading.Event(), []

    def hang(request):
        held.append(request)
        return let_go.wait(120) and OK

    with Upstream() as provider:
        provider.answers = {"/hang": hang, "/ok": OK, "/broken": (500, {})}
        try:
            way(gate, provider, count)
            eventually(lambda: len(held) >= count)
            yield
        finally:
            let_go.set()
        eventually(lambda: not gate.actor("host").actions().filter(state__in=("permitted", "dispatching")).exists())


def effects(gate, provider, count):
    _approve(gate, _propose(gate, _http("POST", f"{provider.url}/hang"), count))


def rechecks(gate, provider, count):
    read = f'tools.look = {{ risk = "read", {_http("GET", f"{provider.url}/order")} }}\n'
    provider.answers["/order"] = OK
    rule = _http("POST", f"{provider.url}/ok") + ', needs.order.tool = "look"'
    actions = _propose(gate, rule, count, more=read, reads=["look"])
    provider.answers["/order"] = provider.answers["/hang"]
    _approve(gate, actions)


def look_ups(gate, provider, count):
    look_up = f', look_up = {{ url = "{provider.url}/hang?key={{idempotency_key}}", found = "$" }}'
    _approve(gate, _propose(gate, _http("POST", f"{provider.url}/broken", look_up), count))


def webhooks(gate, provider, count):
    hook = f'{{ url = "{provider.url}/hang", secret = "HOOK" }}'
    hooks = "".join(f"notify.webhooks.hook_{number} = {hook}\n" for number in range(PARTIES))
    _propose(gate, _http("POST", f"{provider.url}/ok"), count // PARTIES, more=hooks)


def _http(method, url, more=""):
    return f'http = {{ method = "{method}", url = "{url}", timeout = "2m"{more} }}'


def _propose(gate, rule, count, *, more="", reads=()):
    tools = (f'tools.pay_{number} = {{ risk = "irreversible", {rule} }}\n' for number in range(PARTIES))
    gate.load(f'extends = "store"\n{more}{"".join(tools)}')
    runs = [gate.open_run() for _ in range(count)]
    for run in runs:
        for tool in reads:
            gate.read(run, tool)
    return [gate.propose(run, f"pay_{number % PARTIES}", {"id": next(_ids)}) for number, run in enumerate(runs)]


def _approve(gate, actions):
    for action in actions:
        gate.approve(action)
