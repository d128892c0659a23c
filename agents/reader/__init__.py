"""Reading what a sentence claims, in any installed language. It knows nothing of runs."""
