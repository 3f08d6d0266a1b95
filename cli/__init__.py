"""Options, progress and messages for each workflow."""
