"""Ratings packed into sparse slices of users, which is what every job reads."""
