"""What the mechanistic probes found: label remapping, attention and head ablation."""
