"""Training the reader's weights. `fitting` needs the `train` extra."""
