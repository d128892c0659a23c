"""Storing and judging conversations that happened without the gate. Nothing here can cause an effect."""
