"""The whole story of a case or a run, as a support ticket would tell it."""
