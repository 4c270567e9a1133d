"""`erase`: one walk over everything that a project stores, with a way to rewrite each format."""
