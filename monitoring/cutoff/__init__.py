"""What a lender would approve, lose and earn at each cut-off, and whom it would swap."""
