"""A whole ticket, by the manual: Zendesk's webhook, an agent on MCP, one approval on a phone, and Shopify's books."""

import asyncio
import base64

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from tests.cases.helpdesk.test_manual import block
from tests.support.desk import PASSWORD, Tab, chromium
from tests.support.services import LOOPBACK, eventually
from tests.support.shopify.books import CARD, GIFT_CARD, Item
from tests.support.zendesk.simulator import Zendesk
from tests.support.zendesk.support import variables

MESSAGE = (
    "Guten Tag, zwei meiner drei Tassen sind zerbrochen angekommen. Ich habe teilweise mit Geschenkkarte bezahlt. "
    "Bitte stornieren Sie auch meine andere Bestellung."
)
TOO_SOON = "Ich habe Ihnen das Geld erstattet."


async def propose(url, token):
    """A scripted agent, which knows only what MCP tells it."""
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60, **LOOPBACK) as http,
        mcp.Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
    ):

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            return result.structured_content.get("output")

        def refund(order, quantity, **more):
            lines = [{"id": order["lines"][0]["id"], "quantity": quantity}]
            return {"tool": "refund_items", "input": {"order_id": order["id"], "lines": lines, **more}}

        found = (await call("find_orders"))["orders"]
        other, mugs = [await call("get_order_details", order_id=order["id"]) for order in found]
        cancel = {"tool": "cancel_order", "input": {"order_id": other["id"]}}
        await call("counterfoil_propose_resolution", steps=[refund(mugs, 2), cancel, refund(other, 1, shipping=True)])


@pytest.mark.outside
def test_a_german_ticket_is_refunded_cancelled_and_truly_answered_after_one_approval(installation, shopify, upstream):
    zendesk, secret = installation.exits.enter_context(Zendesk()), f"whsec_{base64.b64encode(b's' * 32).decode()}"
    mugs = shopify.order(
        Item("Tasse", 3, 1200, discount=300, tax=627), shipping=490, gift_card=1000, fulfilment="DELIVERED"
    )
    other = shopify.order(Item("Teekanne", 1, 3000, tax=570), shipping=490)
    upstream.answers["/counterfoil"] = 200, {}
    policy = block("toml").replace('"shop"', '"shopify-store"').replace("https://app.example", upstream.url)
    policy = policy.replace('"https://acme.zendesk.com"', f'"{zendesk.url}"\nstatement_after = "1s"')
    (installation.folder / "policy.toml").write_text(f'{policy}\n[shopify]\nshop = "{shopify.url}"\n')
    installation.env |= shopify.environment() | variables() | {"COUNTERFOIL_DEFAULT_APP_WEBHOOK_SECRET": secret}
    installation.run("init")
    installation.run("load_policy", installation.folder)
    installation.run("create_user", "ana", "--role", "reviewer", "--password-stdin", input=PASSWORD)
    token, url, program = installation.token("helpdesk", "host"), installation.serve(), {}
    gate = installation.client(token)
    exec(block("python"), program)

    def deliver(body, headers):
        hook = f"{url}/api/v1/helpdesk/webhooks/default"
        httpx2.post(hook, content=body, headers=headers, timeout=60, **LOOPBACK).raise_for_status()

    def posted(count, *, public):
        zendesk.fire(deliver)
        return len(comments := zendesk.posted(ticket, public=public)) >= count and comments

    def agent(messages, token):
        assert messages == [MESSAGE]
        asyncio.run(propose(url, token))
        return TOO_SOON

    ticket = zendesk.open_ticket(mugs.email, MESSAGE)
    zendesk.fire(deliver)
    opened = eventually(lambda: upstream.requests)[0]
    assert (opened.body["type"], opened.body["data"]["ref"]) == ("ticket.opened", str(ticket))
    for _ in range(2):  # a webhook may come twice
        program["answer_ticket"](gate, opened.body["data"]["run"], agent)
    (note,), (waiting,) = eventually(lambda: posted(1, public=False)), eventually(lambda: posted(1, public=True))
    assert (waiting.count("muss noch freigegeben werden"), shopify.effects()) == (3, {})

    with chromium() as browser:
        tab = Tab(browser, url.replace("127.0.0.1", "localhost"), "ana", width=390)
        tab.open(note.splitlines()[-1])
        assert "66.78" in tab.page.inner_text("#total")
        assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        with tab.page.expect_navigation():
            tab.page.get_by_role("button", name="Approve", exact=True).click()

    _, outcome = eventually(lambda: posted(2, public=True))
    assert (mugs.paid_back(), other.paid_back()) == ({GIFT_CARD: 1000, CARD: 1618}, {CARD: 4060})
    assert (mugs.cancelled, bool(other.cancelled), list(shopify.effects().values())) == (None, True, [1, 1, 1])
    assert outcome.count("wurde ausgeführt") == 3
    assert all(amount in outcome for amount in ("26,18", "10,00", "16,18", "40,60"))
    run = f"/helpdesk/runs/{opened.body['data']['run']}"
    eventually(lambda: [post["status"] for post in gate.get(run).json()["posts"]] == ["posted", "posted"])
    assert (posted(1, public=False), posted(2, public=True)) == ([note], [waiting, outcome])
