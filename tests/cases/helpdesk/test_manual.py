import re
import textwrap
from pathlib import Path

import httpx2
import pytest

from sealing.runs.tokens import authenticate
from sealing.workspaces.policy_files import SHIPPED, read_policy

PAGE = (Path(__file__).parents[3] / "docs/how-to/helpdesk.md").read_text()


def block(language):
    return textwrap.dedent(re.search(rf"```{language}\n(.*?) *```", PAGE, re.DOTALL)[1])


@pytest.mark.parametrize("order", ['"{}", "zendesk"', '"zendesk", "{}"'])
@pytest.mark.parametrize("shop", ["shop", "shopify-store", "stripe-store"])
def test_the_policy_combines_with_a_shop_and_undoes_none_of_it(tmp_path, shop, order):
    (tmp_path / "policy.toml").write_text(block("toml").replace('"shop", "zendesk"', order.format(shop)))
    both, alone = read_policy(tmp_path).document, read_policy(SHIPPED / shop).document
    assert (both["store"], both["forbidden"]) == (alone["store"], alone["forbidden"])
    assert both["tools"].keys() > {*alone["tools"], "helpdesk_post"}


@pytest.mark.parametrize("said", ["Thank you for your message.", "I have refunded 20.00 EUR."])
def test_the_program_answers_a_ticket_once_and_truly(support, zendesk, said):
    def forward(request):
        if request.method == "GET":
            answer = support.host.get(request.url.path, **request.url.params)
        else:
            answer = support.host.post(request.url.path, request.content)
        return httpx2.Response(answer.status_code, content=answer.content)

    def agent(messages, token):
        asked.append((messages, authenticate(token).run_id))
        return said

    (ticket, run), asked, program = support.open("Hello."), [], {}
    exec(block("python"), program)
    with httpx2.Client(base_url="http://gate", transport=httpx2.MockTransport(forward)) as gate:
        for _ in range(2):
            program["answer_ticket"](gate, run.id, agent)
            support.work()
    statement = support.host.get(f"/runs/{run.id}/statement").json()["text"]
    assert asked == [(["Hello."], run.id)]
    assert zendesk.posted(ticket, public=True) == [statement if "refunded" in said else said]
    assert list(run.actions.values_list("tool", "state")) == [("escalate", "waiting")] * ("refunded" in said)
