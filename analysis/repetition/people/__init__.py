"""People: exclusions, priming, and how well a yoked model predicts them."""
