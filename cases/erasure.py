"""Erasing a case or a customer."""
