"""Running the rung that is due. It calls out, so it holds no lock, and leaves only a receipt."""

from collections.abc import Collection

from django.utils import timezone

from cases.escrow import writes
from cases.escrow.models import Execution
from cases.escrow.reads import standing_of
from cases.escrow.states import ENDED, Step
from sealing import receipts
from sealing.actors import GATE, gate
from sealing.checks.values import Receipt
from sealing.ids import new_id
from sealing.refusals import Refused


def take_rung(execution_id: str, *, among: Collection[str]) -> bool:
    """Say whether one of these was due."""
    execution = Execution.objects.select_related("run__workspace", "workspace").get(id=execution_id)
    if execution.state in ENDED or (rung := standing_of(execution).rung_due) not in among:
        return False
    arguments = {"rung": rung}
    try:
        receipts.read(run=execution.run, tool=Step.RUNG, arguments=arguments, actor=gate(execution.workspace))
    except Refused as refusal:  # by the policy, which makes it one more rung that could not run
        error = {"error": refusal.detail}
        receipt = Receipt(
            id=new_id("rcp"), tool=Step.RUNG, arguments=arguments, outcome="errored", output=error, at=timezone.now()
        )
        with writes.holding(execution) as stream:
            receipts.append(stream, receipt, actor=GATE)
    return True
