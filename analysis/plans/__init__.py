"""Before the data: power, the stored plan, and how a study departed from that plan."""
