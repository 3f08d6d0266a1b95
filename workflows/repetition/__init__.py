"""The parts of the commands that are particular to repetition priming."""
