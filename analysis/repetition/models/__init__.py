"""Models: priming, and comparisons between types, prompts and sizes."""
