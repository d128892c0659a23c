"""Telling people and hosts. Importing this registers its policy sections, listeners and jobs."""
