"""Splits, metrics, and the search for settings."""
