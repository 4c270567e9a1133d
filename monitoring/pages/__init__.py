"""The home page, and the pages of a monitored month, of the portfolio and of a stress test."""
