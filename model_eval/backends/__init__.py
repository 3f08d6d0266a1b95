"""What answers a model's requests."""
