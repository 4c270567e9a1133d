"""What can be seen at once, before any outcome: columns, scores, the network and the feeds."""
