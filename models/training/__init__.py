"""The training set and its windows, and the fits, comparisons and searches on it."""
