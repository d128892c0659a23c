"""The reviewer's desk, in Django admin."""
