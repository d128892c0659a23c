"""What a policy may say. Higher apps add sections of their own, at the top level or inside a tool."""

from sealing.policy.document import Policy
from sealing.policy.limits import Limits, Review, RollingBudget
from sealing.policy.tables import Count, CurrencyCode, Duration, Flag, JsonPath, SecretName, Section, Table, ToolName
from sealing.policy.tools import Bound, Derivation, GroundedAmount, MoneyArguments, Need, PaymentRows, Shift, ToolRule

__all__ = [
    "Bound",
    "Count",
    "CurrencyCode",
    "Derivation",
    "Duration",
    "Flag",
    "GroundedAmount",
    "JsonPath",
    "Limits",
    "MoneyArguments",
    "Need",
    "PaymentRows",
    "Policy",
    "Review",
    "RollingBudget",
    "SecretName",
    "Section",
    "Shift",
    "Table",
    "ToolName",
    "ToolRule",
]
