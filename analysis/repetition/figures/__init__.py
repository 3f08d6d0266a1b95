"""The figures of repetition priming."""
