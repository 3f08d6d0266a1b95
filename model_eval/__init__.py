"""Language models taking trials. `catalog` and `runs` work without torch."""
