"""Prefect flows over plain functions."""
