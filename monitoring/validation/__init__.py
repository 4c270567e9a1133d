"""Each version's validation report, and the rows that its figures come from."""
