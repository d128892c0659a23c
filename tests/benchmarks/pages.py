"""The bytes of a review page whose run has 50 reads of 1 MB, against one with 5 small reads."""

import time

from django.test.utils import override_settings

from tests.benchmarks.harness import report
from tests.support.desk import PAYABLES, logged_in, url_of
from tests.support.gate import Gate
from tests.support.large_runs import SHAPES, link_in, payment_after


def drawn(client, address):
    started = time.perf_counter()
    page = client.get(address)
    assert page.status_code == 200
    return page, time.perf_counter() - started


@override_settings(ALLOWED_HOSTS=["testserver"], SECURE_SSL_REDIRECT=False)
def main():
    (gate := Gate()).load(PAYABLES)
    client, address = logged_in(gate, "reviewer"), url_of(payment_after(gate, ["Pay by Friday."] * 5))
    client.get(address)  # compiles the templates
    small, took = drawn(client, address)
    report(f"5 small reads: {len(small.content):,} bytes in {took:.2f} s")
    shapes = [make(1_000_000) for make in SHAPES.values()]
    action = payment_after(gate, [shapes[n % len(shapes)] for n in range(50)])
    large, took = drawn(client, url_of(action))
    report(f"50 reads of 1 MB ({', '.join(SHAPES)}): {len(large.content):,} bytes in {took:.2f} s")
    for name, address in (("their run", url_of(action.run)), ("a page of one read", link_in(large, "See all of it"))):
        page, took = drawn(client, address)
        report(f"{name}: {len(page.content):,} bytes in {took:.2f} s")
    report(f"the review page, large against small: {len(large.content) / len(small.content):.2f}x the bytes")
