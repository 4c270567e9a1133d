"""For each table, whether an export could be it, and with which columns."""
