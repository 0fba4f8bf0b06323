"""Counts in messages."""


def counted(n: int, noun: str, plural: str | None = None) -> str:
    """`1 rating`, and `1,234 ratings`."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"
