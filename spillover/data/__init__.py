"""From the lender's files to a checked, stored book."""
