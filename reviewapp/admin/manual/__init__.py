"""Finishing a manual review on the desk: the forms that turn it into an action, ask the host, and reopen a case."""
