"""What only repetition priming asks of a model: its probes, and runs yoked to participants."""
