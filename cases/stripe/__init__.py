"""Stripe. Importing this registers its policy section and jobs."""
