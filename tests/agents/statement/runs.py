"""Invented runs, for the pure functions."""

import tomllib

from agents.statement.sentences import statement_of
from sealing.checks.values import RunHistory
from sealing.policy import Policy
from sealing.workspaces.policy_files import SHIPPED, read_policy
from tests.support.factories import PastActionFactory

STORE = read_policy(SHIPPED / "store").policy
OWN = """
tools.pay = { risk = "irreversible", money = { amount = "cents" }, fence = ["invoice"] }
tools.water_plants.risk = "safe"
tools.look.risk = "read"
"""
PAY = 'statement.tools.pay = { like = "payment", to = "iban", about = "invoice" }'


def own(more=PAY):
    policy = Policy.model_validate(tomllib.loads(OWN + more))
    policy.check_sections()
    return policy


def action(tool, state="done", input=None, **rest):
    return PastActionFactory(tool=tool, state=state, input=input or {}, **rest)


def refund(state="done", amount=2000, currency="USD", to="acct-1", **rest):
    return action("refund", state, {"amount_minor": amount, "currency": currency, "destination": to}, **rest)


def said(*actions, language="en", policy=STORE):
    return statement_of(policy, RunHistory(actions=actions), language).text
