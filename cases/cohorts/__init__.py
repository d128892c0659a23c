"""Cohorts: frozen sets of cases, scored arm against arm, with no money moved."""
