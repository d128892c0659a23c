"""What observing found, for a support lead. Every form of the report shows what `figures.py` adds up."""
