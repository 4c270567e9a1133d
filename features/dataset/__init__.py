"""From applications and stored rows to the examples that models read."""
