"""Counterfoil's formats, client and command line. Nothing here imports Django."""
