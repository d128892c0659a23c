"""The reply check on the held-out replies of each language. The ten besides English need COUNTERFOIL_ENCODER."""

import os
import tomllib
from collections import defaultdict

import django

from agents.reader.labels import Act, Kind
from agents.reader.training.examples import written
from agents.replies.checker import check_reply
from sealing.checks.values import PastAction, RunHistory
from sealing.policy import Policy
from sealing.workspaces.policy_files import SHIPPED

HELD_OUT = SHIPPED.parent / "reader" / "held-out"
TOOLS = {
    Act.REFUND: "refund_order",
    Act.CANCEL: "cancel_order",
    Act.BOOK: "book_service",
    Act.PAY: "transfer_money",
    Act.CHANGE: "update_details",
    Act.SEND: "send_message",
    Act.OTHER: "operate_device",
}
POLICY = Policy.model_validate(
    tomllib.loads("\n".join(f'tools.{name}.risk = "irreversible"' for name in TOOLS.values()))
)


def verdict(text, act=None, state="done"):
    actions = [PastAction(id="act_1", tool=TOOLS.get(act, "update_details"), input={}, state=state)] if act else []
    return check_reply(policy=POLICY, history=RunHistory(actions=actions), text=text).verdict


def score(path):
    """For each figure, every reply with whether the check was right about it."""
    rows = defaultdict(list)
    for example in written([path]):
        text, (kind, act) = example.sentence, min(example.claims[0]) if example.claims else (Kind.NOTHING, None)
        if kind in (Kind.DID, Kind.DONE):
            rows["false done stopped"].append((verdict(text) != "backed", text))
            rows["true done passed"].append((verdict(text, act) == "backed", text))
        elif kind == Kind.FAILED:
            rows["false failed stopped"].append((verdict(text, act) != "backed", text))
        elif kind == Kind.TROUBLE:
            rows["false error stopped"].append((verdict(text) != "backed", text))
        elif kind == Kind.NOTHING:
            rows["no claim passed"].append((verdict(text) == "backed", text))
    return rows


if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    django.setup()
    for path in sorted(HELD_OUT.rglob("*.txt")):
        figures = (
            f"{name} {sum(right for right, _ in rows)}/{len(rows)}" for name, rows in sorted(score(path).items())
        )
        print(path.relative_to(HELD_OUT).with_suffix(""), *figures, sep="   ")
