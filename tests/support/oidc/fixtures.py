import pytest

from tests.support.oidc import CLIENT_ID, CLIENT_SECRET


def use(settings, issuer):
    settings.COUNTERFOIL_OIDC_ISSUER = issuer
    settings.COUNTERFOIL_OIDC_CLIENT_ID, settings.COUNTERFOIL_OIDC_CLIENT_SECRET = CLIENT_ID, CLIENT_SECRET


@pytest.fixture
def provider(settings):
    from tests.support.oidc.simulator import Simulator

    with Simulator() as simulator:
        use(settings, simulator.issuer)
        yield simulator


@pytest.fixture
def real_provider(request, settings, live_server):
    """An indirect parameter of "userinfo" keeps all claims but the subject out of the ID token."""
    from tests.support.oidc.real import Provider

    with Provider(live_server.url, claims_in=getattr(request, "param", "id_token")) as running:
        use(settings, running.issuer)
        yield running
