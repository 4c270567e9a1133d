"""One module for each neural model."""
