"""What may happen, once. It knows nothing of language models or payments."""
