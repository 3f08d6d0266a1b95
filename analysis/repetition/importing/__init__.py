"""Imported trials in which items repeat."""
