"""Agents and their tools. It knows nothing of orders or refunds."""
