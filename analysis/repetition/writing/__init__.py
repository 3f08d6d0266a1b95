"""How priming reads: in sentences, in tables, in the methods section and in R."""
