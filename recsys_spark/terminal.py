"""Printing results and remarks. Users' text cannot move the cursor or forge a line."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import click

SIMULATED = "The ratings behind this model are simulated: it was built from the built-in sample."

# Controls, line breaks and the marks that reorder text: a title could use them to forge or hide output.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    return _UNPRINTABLE.sub(" ", str(text))


def note(message: str) -> None:
    """A remark that is not part of the result, and so goes to standard error."""
    click.echo("\n".join(map(printable, message.split("\n"))), err=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(heading: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """Print rows under their keys. Numbers align right; a column with no values is left out."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=None, pad_edge=False)
    shown = [key for key in (rows[0] if rows else ()) if any(row[key] not in (None, "") for row in rows)]
    for key in shown:
        numeric = any(isinstance(row[key], int | float) for row in rows)
        table.add_column(Text(key), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(row[key])) for key in shown))
    if heading:
        click.secho(printable(heading), bold=True)
    if shown:
        # A pipe has no width, and its reader wants one row a line.
        console = Console(width=shutil.get_terminal_size().columns if sys.stdout.isatty() else 10_000)
        with console.capture() as captured:
            console.print(table)
        click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else printable(value)
