"""A seeded simulation of everything that can happen to a gate, judged by an auditor that counts at the providers.

`world` has the moves, `providers` the books and their faults, `auditor` the rules, and `guards` the controls.
`orders` adds to each of the first three, for orders, resolutions and the customer's yes.
"""
