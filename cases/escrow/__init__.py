"""Escrow: money held until a proof holds. Importing this registers its models, tools and jobs."""
