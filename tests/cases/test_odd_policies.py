"""A policy may be unusual, or change while work is open. No case is lost for it, and nothing is paid unchecked."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from cases import rules
from cases.models import Case
from sealing.models import Run
from sealing.recheck import recheck
from tests.cases.test_revisions import history
from tests.support import samples
from tests.support.gate import codes, fresh

STORE = 'extends = "store"\n'


@pytest.mark.parametrize(
    "line",
    [
        'tools.escalate.after_untrusted = "refuse"',
        "tools.escalate.external = true\ntools.get_payments.confidential = true",
        'tools.escalate.read_first = ["get_evidence"]\nforbidden = ["get_evidence"]',
    ],
)
def test_no_rule_on_escalate_keeps_a_case_from_a_person(gate, line):
    gate.load(STORE + line)
    gate.feed(samples.case())
    assert history() == [("escalate", "waiting")]


def test_the_least_limits_let_a_refused_proposal_reach_a_person(gate):
    gate.load(STORE + "limits = { input_bytes = 2, actions_per_run = 2 }\nforbidden = ['refund_duplicate']")
    gate.feed(samples.duplicate())
    assert history() == [("refund_duplicate", "refused"), ("escalate", "waiting")]


def test_a_case_that_comes_back_while_the_policy_takes_none_waits_for_one_that_does(gate, caplog):
    gate.feed(samples.duplicate())
    gate.load(STORE + 'forbidden = ["escalate"]')
    with time_machine.travel(timezone.now() + timedelta(hours=25)) as clock:
        gate.work()
        assert (history(), Run.objects.filter(case_run__isnull=False).count()) == ([("refund_duplicate", "expired")], 1)
        assert "policy takes no cases" in caplog.text
        gate.load(STORE)
        clock.shift(timedelta(hours=1))
        gate.work()
    assert history() == [("refund_duplicate", "expired"), ("escalate", "waiting")]


def test_a_case_on_which_its_rule_breaks_goes_to_a_person(gate, monkeypatch):
    monkeypatch.setattr(rules, "rule_for", lambda facts: ("R1", lambda *_: 1 / 0))
    gate.feed(samples.duplicate())
    assert history() == [("escalate", "waiting")]
    assert "check_error" in codes(Case.objects.get().actions().get())


def test_a_refund_is_not_paid_on_old_facts_when_the_policy_has_lost_the_read(gate):
    action = gate.approve(gate.feed(samples.duplicate()))
    gate.load('[tools.refund_duplicate]\nrisk = "irreversible"\nbuiltin = "store.refund_duplicate"')
    gate.work()
    assert (fresh(action).state, gate.paid()) == ("void", [])


def test_the_recheck_does_not_make_a_read_that_is_now_forbidden(gate):
    action = gate.approve(gate.feed(samples.duplicate()))
    gate.load(STORE + 'forbidden = ["get_payments"]')
    gate.work()
    assert (fresh(action).state, gate.paid()) == ("void", [])


def test_an_amount_that_no_limit_saw_is_not_sent_once_the_policy_names_it(gate):
    pay = '[tools.pay]\nrisk = "irreversible"\n'
    gate.load(pay)
    action = gate.propose(gate.open_run(), "pay", {"amount_minor": 900_000, "currency": "USD"})
    gate.load(pay + "money = {}\n[review.limits.default]\nup_to.USD = 100")
    changes = recheck(gate.approve(action)).changes
    assert [change["what"] for change in changes] == ["money.amount_minor", "money.currency"]
