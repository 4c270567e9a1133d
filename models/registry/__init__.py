"""Registered versions in the ledger, and their mirror in MLflow."""
