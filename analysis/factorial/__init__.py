"""The analysis of a Latin square, and of factorial data from elsewhere."""
