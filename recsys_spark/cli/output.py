"""What the commands that need no Spark share: their options, and printing to a terminal."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click

model_option = click.option(
    "--model", "model_uri", default="model", show_default=True, metavar="DIR",
    help="The model folder: a local, Volumes or S3 path.",
)  # fmt: skip
count_option = click.option(
    "-n", type=click.IntRange(min=1), default=10, show_default=True, help="How many rows to list."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")

SIMULATED = "The ratings behind this model are simulated: it was built from the built-in sample."

# Controls, line breaks and the marks that reorder text: a title could use them to forge or hide output.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `min_ratings`, `min_mean` and `genre`, the fields of `Filters` with the same names."""
    for option in (
        click.option("--genre", help="Only items of this genre."),
        click.option("--min-mean", type=float, help="Only items with at least this mean rating."),
        click.option("--min-ratings", type=click.IntRange(min=0), help="Only items with at least N ratings."),
    ):
        command = option(command)
    return command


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
