"""What is shown and in which order: the study file, items, paradigms and schedules."""
