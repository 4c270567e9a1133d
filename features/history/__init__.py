"""Facts in time: aliases, default episodes and labels."""
