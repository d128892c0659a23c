"""Reading the logs that agents leave, in each common layout, as one kind of conversation."""
