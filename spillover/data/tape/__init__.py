"""What the loan tape, the `exposures` table, says of defaults and facilities."""
