"""The plain functions that flows and commands call."""
