"""A causal model of transformers, whose sequences share their prefixes in a token tree."""
