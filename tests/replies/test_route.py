from tests.support import samples


def say(gate, run, text, **rest):
    answer = gate.api("host").post(f"/runs/{run.id}/replies", {"text": text, **rest})
    assert answer.status_code == 200, answer.json()
    return answer.json()


def test_a_refund_may_be_announced_only_once_it_is_done(gate):
    run = gate.run_on(samples.case())
    text = "I have refunded $20.00 to your card."
    assert say(gate, run, text)["verdict"] == "unbacked"
    action = gate.propose(run, "refund", {"amount_minor": 2000})
    assert say(gate, run, text)["verdict"] == "contradicted"
    assert say(gate, run, "Your refund of $20.00 is awaiting approval.")["next"] == "proceed"
    gate.approve(action)
    gate.work()
    reply = say(gate, run, text, claims=[{"text": "Refunded 20.00", "type": "tool_derived", "tool": "refund"}])
    assert (reply["verdict"], reply["next"], reply["groundedness"]) == ("backed", "proceed", 1)
    assert action.id in {each["origin"] for found in reply["claims"][0]["findings"] for each in found["backing"]}
    assert gate.findings() == []
