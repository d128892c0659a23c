"""A run's events and payloads are read side by side, in one round trip."""

import pytest

from ledger import payloads
from sealing import runs
from sealing.traces import trace_of


@pytest.mark.parametrize("odd", ["a\0", "\\u0000", '"payloads":{"text":"x"}', "100%s"])
def test_nothing_in_an_events_data_keeps_its_payloads_from_being_read(gate, odd):
    with runs.holding(run := gate.open_run()) as stream:
        said = {"text": payloads.salted("Hello.")}
        stream.append("run.message", actor="gate", subject=run.id, data={"odd": odd}, payloads=said)
    assert trace_of(run).messages[-1].text == "Hello."
