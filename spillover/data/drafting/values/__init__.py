"""What the files in a folder hold, before any is taken for a table."""
