"""Who a customer is, and whether an order is theirs."""

from cases.models.orders import Customer
from cases.store.facts import as_text, field_of
from counterfoil.canonical import Json


def as_customer(raw: Json) -> Customer:
    """From `{id, email}`, or from a bare id or address. Empty if it names nobody."""
    if not isinstance(raw, dict):
        raw = {"email" if isinstance(raw, str) and "@" in raw else "id": raw}
    customer = Customer()
    if id := field_of(raw, "id", as_text):
        customer["id"] = id
    if email := field_of(raw, "email", as_text):
        # Not `casefold`, which would take straße@ for strasse@, another mailbox.
        customer["email"] = "".join(letter if letter.lower().upper() != letter else letter.lower() for letter in email)
    return customer


def spellings(name: str) -> set[str]:
    """A customer's name as it was given and, if it is an address, as it is compared."""
    return {name.strip(), as_customer(name).get("email", name.strip())}


def named_by(subject: dict[str, Json]) -> Customer:
    named = as_customer({"id": subject.get("customer_id"), "email": subject.get("email")})
    return named | as_customer(subject.get("customer"))


def of_run(subject: dict[str, Json], facts: dict[str, Json]) -> Customer:
    """The case's customer stands in only if the subject is about nobody. A bare `requester` is an unproven sender."""
    if any(subject.get(key) is not None for key in ("customer", "customer_id", "email", "requester")):
        return named_by(subject)
    return as_customer(facts.get("customer"))


def posted_for(facts: dict[str, Json]) -> Json:
    """Whose a case's facts are, as it was given. That is its `customer`, unless another sender has since written."""
    return facts.get("posted_for") or facts.get("customer")


def is_same(one: Customer, other: Customer) -> bool:
    """Two ids decide it. Only without them does the address."""
    if "id" in one and "id" in other:
        return one["id"] == other["id"]
    return "email" in one and one["email"] == other.get("email")
