"""A firm's own conduct with the lender: its facilities on the tape, and the money through its accounts."""
