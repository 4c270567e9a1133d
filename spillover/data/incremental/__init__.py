"""Takes a table in a few months at a time, and only from the files that have changed."""
