"""The default model: its members, its folds, and their weights."""
