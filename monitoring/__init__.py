"""Validation statistics, drift and the reports."""
