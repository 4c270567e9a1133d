"""The live book: each month's ratings of the borrowers, the watchlist, and why a rating moved."""
