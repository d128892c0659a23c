"""Shopify, by its Admin GraphQL API: the source of orders, and the rail for refunds, credit and cancelling."""
