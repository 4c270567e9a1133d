"""One firm, or any other party: found by its id, with its ratings, its decisions and its ties."""
