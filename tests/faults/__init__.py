"""The fault sweep: `python -m tests.faults`. See docs/fault-sweep.md."""
