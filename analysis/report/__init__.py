"""The page, and the tables, charts, sentences and LaTeX that every analysis puts on it."""
