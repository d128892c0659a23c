from urllib.parse import parse_qsl

import pytest
from pydantic import ValidationError

from agents.adapters import encodings
from agents.adapters.endpoints import Http
from tests.support.gate import codes, fresh

QUERY = "mutation($id: ID!) { tag(id: $id) {id} }"


def endpoint(**keys):
    return Http.model_validate({"method": "POST", "url": "https://crm.example/x"} | keys)


def test_arguments_fill_their_slots_and_nothing_else():
    variables = {"id": "{id}", "n": ["{n:integer}", 1], "tags": "{tags:string[]}", "note": "{note?}"}
    hostile = '"} {n:integer} {id}'
    sent = endpoint(body={"query": QUERY, "variables": variables}).request({"id": hostile, "n": 2, "tags": ["a"]})
    assert sent["body"] == {"query": QUERY, "variables": {"id": hostile, "n": [2, 1], "tags": ["a"]}}


@pytest.mark.parametrize(
    "arguments",
    [{}, {"n": "1"}, {"n": True}, {"n": 1.5}, {"n": {"a": 1}}, {"n": [1]}, {"n": 1, "t": [["a"]]}, {"n": 1, "more": 2}],
)
def test_an_argument_that_does_not_fit_is_refused(arguments):
    with pytest.raises(ValueError, match=r"slot of the body|takes only"):
        endpoint(body={"n": "{n:integer}", "t": "{t:string[]?}"}).request(arguments)


@pytest.mark.parametrize(
    "body",
    [{"{k}": 1}, {"a": "Dear {name}"}, {"a": "{a:object}"}, {"a": ["{a?}"]}, {"query": "{q}", "variables": {}}],
)
def test_a_template_whose_structure_an_argument_could_change_is_refused(body):
    with pytest.raises(ValidationError):
        endpoint(body=body)


def test_a_form_nests_with_brackets():
    body = {"items": [{"price": "a&b=c"}], "metadata": {"order": 7}, "capture": False, "note": None}
    pairs = parse_qsl(encodings.encode(body, "form").decode())
    assert pairs == [("capture", "false"), ("items[0][price]", "a&b=c"), ("metadata[order]", "7")]


@pytest.mark.parametrize("arguments", [{"metadata": {"a][amount": 1}}, {"items[0]": 1}, {"items": []}])
def test_what_a_form_would_change_or_lose_is_refused(arguments):
    with pytest.raises(ValueError, match="form"):
        endpoint(encoding="form").request(arguments)


def test_a_template_is_sent_as_sealed_and_changing_it_voids_the_approval(gate, upstream):
    upstream.answers["/refunds"] = 200, {}
    policy = f"""
        [tools.refund]
        risk = "irreversible"
        [tools.refund.http]
        method = "POST"
        url = "{upstream.url}/refunds"
        encoding = "form"
        body = {{ amount = "{{cents:integer}}", metadata = {{ by = "gate" }} }}
    """
    gate.load(policy)
    assert "invalid_input" in codes(gate.propose(gate.open_run(), "refund", {"cents": "5"}))
    gate.approve(gate.propose(gate.open_run(), "refund", {"cents": 5}))
    gate.work()
    later = gate.approve(gate.propose(gate.open_run(), "refund", {"cents": 6}))
    gate.load(policy.replace('"gate"', '"someone"'))
    gate.work()
    assert (upstream.posted(), fresh(later).state) == ([{"amount": "5", "metadata[by]": "gate"}], "void")
