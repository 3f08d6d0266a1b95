"""The Latin square: each item is in several conditions, of which a participant sees one."""
