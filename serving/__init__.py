"""The scoring endpoint, file scoring and the decision log."""
