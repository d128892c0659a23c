from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support.zendesk.simulator import Zendesk
from tests.support.zendesk.support import Support, section, variables

REFUNDS = """
[tools.issue_refund]
risk = "irreversible"
money = {{ amount = "amount_minor", currency = "currency" }}
[tools.issue_refund.http]
method = "POST"
url = "{url}/refunds"
provider_ref = "$.id"
look_up = {{ url = "{url}/found?id={{provider_ref}}", found = "$" }}
status = {{ path = "$.status", done = ["paid"], failed = ["bounced"] }}
[statement.tools.issue_refund]
like = "refund"
"""


@pytest.fixture
def zendesk(monkeypatch):
    for name, value in variables().items():
        monkeypatch.setenv(name, value)
    with Zendesk() as simulator:
        yield simulator


@pytest.fixture
def policy(zendesk, upstream):
    upstream.answers["/refunds"] = 200, {"id": "re_1", "status": "paid"}
    return f'extends = ["shop", "zendesk"]\n{section(zendesk)}{REFUNDS.format(url=upstream.url)}'


@pytest.fixture
def support(gate, zendesk, policy):
    gate.load(policy)
    return Support(gate, zendesk)


@pytest.fixture
def later(support, time_machine):
    """Lets this many seconds pass, and then does what is due."""

    def wait(*pauses):
        for seconds in pauses:
            time_machine.move_to(timezone.now() + timedelta(seconds=seconds))
            support.work()

    return wait
