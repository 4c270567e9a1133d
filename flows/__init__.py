"""Thin Prefect flows over plain functions, and the `spillover` command."""
