"""Exact top-k self-joins: of items by their raters, of users by their items, of items by their terms."""
