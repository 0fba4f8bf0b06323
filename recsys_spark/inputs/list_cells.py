"""Catalog cells that hold a JSON or Python list, such as `['Drama']` or `[{"id": 18, "name": "Drama"}]`."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any

import orjson

NAME_KEYS = ("name", "title", "label", "description", "value")


def listed_values(cell: Any) -> list[str] | None:
    """None for text that is no such list, such as the title `[REC]`."""
    if isinstance(cell, str):
        cell = _parsed(cell) if cell.startswith(("[", "{", "('")) else None
    return list(_names(cell)) if isinstance(cell, list | tuple | set | dict) else None


def _parsed(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # about backslashes
            return ast.literal_eval(re.sub(r"'\s+'", "', '", text))  # NumPy prints a list without commas
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        named = {str(key).lower(): field for key, field in value.items()}
        texts = [field for field in value.values() if isinstance(field, str)]
        yield from _names(next((named[key] for key in NAME_KEYS if named.get(key)), texts))
    elif isinstance(value, list | tuple | set):
        for element in sorted(value, key=str) if isinstance(value, set) else value:
            yield from _names(element)
    elif value is not None:
        yield str(value)
