"""Picking items from published norms, which users get from their source."""
