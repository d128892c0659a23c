import base64
import time

import pytest

from agents.adapters import credentials
from agents.adapters.mcp.servers import pin_of
from ledger.models import Payload
from tests.support.gate import Gate, fresh
from tests.support.mcp_upstream import NEW, TOOLS, McpUpstream


class Provider:
    """Gives tokens, and takes only the ones that it has not revoked."""

    def __init__(self, upstream, folder):
        self.upstream, self.live, self.given, self.paid, self.life = upstream, set(), 0, 0, 600
        self.mcp = McpUpstream(folder, NEW)
        self.mcp.offer(TOOLS)
        upstream.answers |= {
            "/token": self.token,
            "/me": self.guarded(lambda request: (200, {"you": request.headers["Authorization"], "key": "s3cret"})),
            "/pay": self.guarded(self.pay),
            "/mcp": self.guarded(self.mcp.over_http),
        }

    def token(self, request):
        self.given += 1
        self.live.add(f"Bearer t0ken-{self.given}")
        return 200, {"access_token": f"t0ken-{self.given}", "expires_in": self.life}

    def pay(self, request):
        self.paid += 1
        return 200, {}

    def guarded(self, answer):
        return lambda request: answer(request) if request.headers["Authorization"] in self.live else (401, {})

    def policy(self, more=""):
        url = self.upstream.url
        oauth = f'oauth = {{ token_url = "{url}/token", client_id = "ID", client_secret = "KEY"{more} }}'
        return f"""
            mcp_servers.db = {{ url = "{url}/mcp", {oauth} }}
            [tools]
            me = {{ risk = "read", http = {{ method = "GET", url = "{url}/me", {oauth} }} }}
            pay = {{ risk = "safe", http = {{ method = "POST", url = "{url}/pay", {oauth} }} }}
            find = {{ risk = "read", mcp = {{ server = "db", pin = "{pin_of(TOOLS[0])}" }} }}
        """


@pytest.fixture
def provider(gate, upstream, monkeypatch, tmp_path):
    monkeypatch.setattr(credentials, "_tokens", {})
    for workspace in ("DEFAULT", "OTHER"):
        monkeypatch.setenv(f"COUNTERFOIL_{workspace}_ID", "app")
        monkeypatch.setenv(f"COUNTERFOIL_{workspace}_KEY", "s3cret")
    gate.load((provider := Provider(upstream, tmp_path)).policy())
    return provider


@pytest.mark.parametrize("tool", ["me", "find"])
def test_a_token_is_kept_never_stored_and_replaced_once_revoked(gate, provider, tool):
    run = gate.open_run()
    assert ([gate.read(run, tool).outcome for _ in range(2)], provider.given) == (["ok", "ok"], 1)
    provider.live.clear()
    assert (gate.read(run, tool).outcome, provider.given) == ("ok", 2)
    assert not Payload.objects.filter(body__regex="t0ken|s3cret").exists()


def test_a_token_is_renewed_before_it_ends_and_not_shared_between_workspaces(gate, provider):
    provider.life, other = 0.02, Gate("other")
    gate.read(run := gate.open_run(), "me")
    time.sleep(0.02)
    provider.life = 600
    gate.read(run, "me")
    other.load(provider.policy())
    other.read(other.open_run(), "me")
    assert provider.given == 3


def test_an_action_that_met_a_revoked_token_is_sent_again_and_happens_once(gate, provider, time_machine):
    gate.read(run := gate.open_run(), "me")
    provider.live.clear()
    action = gate.propose(run, "pay")
    gate.work()
    time_machine.move_to(time.time() + 5)
    gate.work()
    assert (fresh(action).state, provider.paid) == ("done", 1)


@pytest.mark.parametrize("answer", [(500, {}), (200, {}), (200, {"access_token": "a\r\nb"}), lambda _: None])
def test_without_a_token_nothing_is_sent(gate, provider, upstream, answer):
    upstream.answers["/token"] = answer
    action = gate.propose(gate.open_run(), "pay")
    gate.work()
    assert (fresh(action).state, [request.target for request in upstream.requests]) == ("failed", ["/token"])


def test_the_request_for_a_token_is_as_the_policy_says(gate, provider, upstream):
    gate.read(gate.open_run(), "me")
    gate.load(provider.policy(', encoding = "json", basic = true, scope = "read", parameters = { expires_in = 300 }'))
    gate.read(gate.open_run(), "me")
    form, json = (request for request in upstream.requests if request.target == "/token")
    assert form.body == {"grant_type": "client_credentials", "client_id": "app", "client_secret": "s3cret"}
    assert json.body == {"grant_type": "client_credentials", "scope": "read", "expires_in": 300}
    assert json.headers["Authorization"] == f"Basic {base64.b64encode(b'app:s3cret').decode()}"
