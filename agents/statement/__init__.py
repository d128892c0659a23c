"""The gate's own sentences about how a run's actions stand, for a customer to read."""
