"""File formats, each read as batches of cells."""
