"""What a participant is told before and after the study, and the record of their agreement."""
