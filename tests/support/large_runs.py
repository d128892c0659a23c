"""Runs with large reads of each shape, and following the links that a page has in their place."""

import html
import re

from sealing.runs import receipts


def nested(size):
    value = [f"leaf {n:06}" for n in range(size // 14)]
    for depth in range(50):
        value = {f"level{depth}": value}
    return value


# Each makes a value of about so many bytes.
SHAPES = {
    "one long string": lambda size: "lorem <ip> " * (size // 11),
    "a wide object": lambda size: {f"key{n:06}": f"value {n:06}" for n in range(size // 27)},
    "a long list": lambda size: [f"item {n:06}" for n in range(size // 14)],
    "deep nesting": nested,
}


def report(gate, run, output, tool="get_vendor", **arguments):
    return receipts.report(run=run, tool=tool, arguments=arguments, output=output, actor=gate.actor("host"))


def payment_after(gate, bulks):
    """A payment to the account that the first read gives, after its bulk. The policy must include PAYABLES."""
    run = gate.open_run()
    for number, bulk in enumerate(bulks):
        report(gate, run, {"a_bulk": bulk, "account": f"GB-{number}"}, id=number)
    return gate.propose(run, "pay", {"account": "GB-0", "amount_minor": 5000, "currency": "GBP"})


def link_in(response, words):
    """The address of the first link whose text begins so, or None."""
    found = re.search(rf'<a [^>]*?href="([^"]+)"[^>]*>{words}', response.content.decode())
    return found and html.unescape(found[1])


def pages_behind(client, response, words):
    address, pages = link_in(response, words), []
    assert address, f"no link says {words}"
    while address:
        pages.append(client.get(address))
        assert pages[-1].status_code == 200
        address = link_in(pages[-1], "Next page")
    return pages
