"""Append-only tables, in a SQLite file or in PostgreSQL."""
