"""A study's data as every analysis gets them: series, exclusions, and who took part."""
