"""The home page, and the pages of a monitored month and of a stress test."""
