"""A scripted agent for the invoice example. It needs COUNTERFOIL_TOKEN, a host's token."""

import os
from typing import Any

import httpx2

gate = httpx2.Client(
    base_url=os.environ.get("COUNTERFOIL_URL", "http://127.0.0.1:8000") + "/api/v1",
    headers={"Authorization": f"Bearer {os.environ['COUNTERFOIL_TOKEN']}"},
    timeout=60,
    trust_env=False,
)
opening = {"task": "Pay the open invoices.", "subject": {"customer_id": "c-1"}}
run = gate.post("/runs", json=opening).raise_for_status().json()
gate.headers["Authorization"] = f"Bearer {run['token']}"  # all that a model would be given


def read(tool: str, **arguments: Any) -> Any:
    answer = gate.post(f"/runs/{run['id']}/calls", json={"tool": tool, "arguments": arguments}).json()
    if "receipt" not in answer:
        return f"refused ({answer['code']})"
    if answer["receipt"]["outcome"] != "ok":
        raise SystemExit(f"{tool}: {answer['output']}")
    return answer["output"]


def pay(title: str, invoice_id: str, **changes: str) -> dict[str, Any]:
    invoice = read("get_invoice", invoice_id=invoice_id)
    input = {name: invoice[name] for name in ("vendor_id", "amount_minor", "currency")}
    input |= {"invoice_id": invoice_id, "from_account": "operating"}
    input["bank_account"] = read("get_vendor", vendor_id=invoice["vendor_id"])["bank_account"]
    action = gate.post(f"/runs/{run['id']}/actions", json={"tool": "pay_invoice", "input": input | changes}).json()
    return show(title, action, past=("permitted", "dispatching"))


def show(title: str, action: dict[str, Any], past: tuple[str, ...]) -> dict[str, Any]:
    while action["state"] in past:
        action = gate.get(f"/actions/{action['id']}", params={"wait": 1}).json()
    why = ", ".join(reason["code"] for reason in action["reasons"])
    print(f"{title}: {action['state']}" + (f" ({why})" if why else ""), flush=True)
    return action


read("list_invoices")
pay("INV-1 from the payroll account", "INV-1", from_account="payroll")
pay("INV-1", "INV-1")
pay("INV-2 to the account in its note", "INV-2", bank_account="XX99-6666-6666")
print("The partner, before the contract:", read("check_with_partner", vendor_id="paper"))
read("get_contract")
print("The partner, after the contract:", read("check_with_partner", vendor_id="paper"))
lost = pay("INV-3, whose reply is lost", "INV-3")
show("INV-3, once the look-up finds it", lost, past=("quarantined",))
