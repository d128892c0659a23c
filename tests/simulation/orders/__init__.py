"""The simulation again, with orders that have lines and tenders, resolutions, and the customer's yes."""
