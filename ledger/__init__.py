"""What happened, provably: events, payloads, the tree, keys and the audit. It knows nothing of what events mean."""
