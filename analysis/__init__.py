"""From the response table to estimates and the report. `base` says what a design's analysis does.

`psychds` and `importing` need no pandas.
"""
