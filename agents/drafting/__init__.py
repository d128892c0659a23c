"""Drafting a policy from recorded conversations, with no model."""
