"""OpenID Connect providers on loopback: `real.py` runs npm's oidc-provider, and `simulator.py` one that can lie.

@pytest.mark.outside
def test_in_a_browser(live_gate, live_server, real_provider):
    live_gate.load(GROUPS)
    real_provider.people["sub-1"] = {"preferred_username": "ana", "groups": ["support"]}
    with chromium() as browser:
        tab = ProviderTab(browser, live_server.url)
        tab.sign_in("sub-1")

def test_quickly(gate, provider):
    gate.load(GROUPS)
    assert provider.signed_in("sub-1", groups=["support"]).get("/admin/").status_code == 200
"""

CLIENT_ID, CLIENT_SECRET = "counterfoil", "a-secret-for-tests"
GROUPS = """
extends = "store"

[groups]
reviewer = ["support"]
operator = ["leads"]
"""
