"""A backup that has lost an execution's movements: none is made again, and what is still owed is not stranded."""

import pytest
from django.core.management import call_command

from sealing.models import Action
from tests.support.custody import forgotten
from tests.support.escrow import SPLIT, file

BOTH_PAID = {"captured": [10_000], "paid": [("acct_installer", 3000), ("acct_supplier", 7000)]}


def restore():
    for words in (["after_restore"], ["reconcile"], ["freeze", "--off"]):
        call_command(*words)


@pytest.mark.parametrize("funding", ["permitted", "done"])
def test_a_release_that_was_lost_ends_its_execution_as_paid(either, funding):
    either.agree(**SPLIT).ask("fund", payment_method="pm_card")
    either.gate.approve(either.waiting())
    if funding == "done":
        either.work()
    with forgotten():
        either.work()
        assert either.ask("proof", **file()) == "paid"
    restore()
    assert (either.work(), either.books()) == ("paid", BOTH_PAID)


def test_the_payee_whom_a_lost_release_had_not_reached_is_paid_on_a_ruling(either):
    either.funded(**SPLIT)
    with forgotten():
        either.set_payee("supplier", "acct_declined")
        either.ask("proof", **file())
        assert either.approve() == "part_paid"
    restore()
    assert (either.work(), either.shown()["why"]) == ("part_paid", "taken_in")
    assert (either.approve(), either.books()) == ("paid", BOTH_PAID)


def test_a_refund_that_was_lost_is_not_made_again(either):
    either.set_payee("installer", "acct_declined")
    either.funded(payee=None, payees=SPLIT["payees"][::-1]).ask("proof", **file())
    with forgotten():
        either.reject()
    restore()
    assert either.work() == "paid"
    assert either.books() == {"captured": [10_000], "paid": [("acct_supplier", 7000)], "refunded": [3000]}


def test_the_movements_of_a_stores_first_escrow_are_taken_in_though_the_backup_had_none(either):
    with forgotten():
        assert either.funded(**SPLIT).ask("proof", **file()) == "paid"
    restore()
    taken_in = Action.objects.filter(why="taken_in").values_list("tool", "amount_minor")
    assert sorted(taken_in) == [("escrow_capture", 10_000), ("escrow_transfer", 3000), ("escrow_transfer", 7000)]
