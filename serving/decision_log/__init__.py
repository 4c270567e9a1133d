"""The log of the endpoint's decisions, their replay and the challenger's shadow scores."""
