"""The options that the commands without Spark share."""

from collections.abc import Callable

import click

model_option = click.option(
    "--model", "model_uri", default="model", show_default=True, metavar="DIR",
    help="The model folder: a local, Volumes or S3 path.",
)  # fmt: skip
count_option = click.option(
    "-n", type=click.IntRange(min=1), default=10, show_default=True, help="How many rows to list."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `min_ratings`, `min_mean` and `genre`, the fields of `Filters` with the same names."""
    for option in (
        click.option("--genre", help="Only items of this genre."),
        click.option("--min-mean", type=float, help="Only items with at least this mean rating."),
        click.option("--min-ratings", type=click.IntRange(min=0), help="Only items with at least N ratings."),
    ):
        command = option(command)
    return command
