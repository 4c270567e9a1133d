"""Each month's network, and the snapshot of every party and group in it."""
