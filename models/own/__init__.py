"""A user's own models: finding them by import path, and checking them."""
