"""The live book as a whole: its totals, its migration between grades and its concentration."""
