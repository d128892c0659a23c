"""Outside custody of checkpoints."""
