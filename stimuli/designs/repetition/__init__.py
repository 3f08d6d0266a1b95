"""Repetition priming: each target comes back after a lag, and has an unseen control."""
