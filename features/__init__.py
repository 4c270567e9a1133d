"""Point-in-time features: monthly snapshots of the network, held in Feast."""
