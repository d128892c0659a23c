"""A Shopify for tests, which executes each query on Shopify's own schema. It imports nothing of the product.

`books` has the orders and their arithmetic, `graph` shows them as the schema's types, and `server` has HTTP, tokens,
cost and faults. A test that uses the `shopify` fixture is collected only once `schema.py` has fetched the schema.

    order = shopify.order(Item("Mug", 3, 1200, discount=100, tax=665), shipping=490, gift_card=1000)
    shopify.fail("refundCreate", Fault.LOSE_REPLY)
    shopify.next_refund = {"shopify_payments": "PENDING"}
    ...
    shopify.settle("SUCCESS")
    assert order.paid_back() == {"gift_card": 1000, "shopify_payments": 388}
    assert shopify.effects() == {action.id: 1}
"""
