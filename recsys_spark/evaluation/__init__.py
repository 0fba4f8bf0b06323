"""Splits, metrics, and the search for settings. Nothing here fits a model."""
