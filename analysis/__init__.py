"""From the response table to estimates, profiles and the report. `psychds` needs no pandas."""
