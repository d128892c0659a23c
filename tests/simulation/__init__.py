"""A seeded simulation of everything that can happen to a gate, judged by an auditor that counts at the providers.

`world` plays the moves of `agents`, `reviewers`, `workers` and `operators`, which share a `stage`. `providers` has the
books and their faults, `auditor` the rules, and `guards` the controls.
`orders` adds moves, books and rules for orders, resolutions and the customer's yes.
"""
