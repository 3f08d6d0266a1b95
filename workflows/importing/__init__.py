"""People's data from files."""
