"""Imported trials in which items have conditions."""
