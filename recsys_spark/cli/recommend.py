"""`recommend`: a personal list, without Spark."""

from pathlib import Path
from typing import Any

import click

from recsys_spark import terminal
from recsys_spark.cli import options
from recsys_spark.cli.similar import choose
from recsys_spark.errors import DataError, SettingsError
from recsys_spark.lookup.exports import LARGEST_EXPORT, match_export
from recsys_spark.lookup.items import Filters, Id, display_title
from recsys_spark.lookup.model import Model
from recsys_spark.wording import counted


@click.command()
@click.option("--user", help="The id of a user in the model's ratings.")
@click.option(
    "--rate", "typed", multiple=True, metavar="TITLE=RATING",
    help='As "Alien=5" or "id:1214=5"; with no rating, a like. Give it once for each item.',
)  # fmt: skip
@click.option(
    "--from-file", "export", type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Letterboxd or IMDb export of ratings (CSV).",
)  # fmt: skip
@click.option("--algorithm", help="Another recommender that the model holds, such as als.")
@options.filter_options
@options.count_option
@options.json_option
@options.model_option
def recommend(
    user: str | None,
    typed: tuple[str, ...],
    export: Path | None,
    algorithm: str | None,
    n: int,
    as_json: bool,
    model_uri: str,
    **filters: Any,
) -> None:
    """A personal list, each row with its reason."""
    if (user is not None) == bool(typed or export):
        raise SettingsError(
            'Say whom the list is for: --user 7, or else --rate "Alien=5" or --from-file export.csv.'
        )
    model = Model.open(model_uri)
    ratings = None
    if user is None:
        ratings = (_exported(model, export) if export else []) + [_typed(model, text) for text in typed]
    rows = model.personal.rows(user, ratings, n, Filters(**filters), algorithm, in_order=not export)

    if model.simulated:
        terminal.note(terminal.SIMULATED)
    if user is not None and not any(row["because_id"] for row in rows) and not model.personal.knows(user):
        terminal.note(f"The model does not know the user {user!r}, so these are the most popular items.")
    if len(rows) < n:
        terminal.note(f"Only {len(rows)} of {n}: every other item is rated already, blocked or filtered out.")
    if as_json:
        terminal.print_json(rows)
        return
    shown = [{"rank": row["rank"], "id": str(row["item_id"]), "title": display_title(row)} for row in rows]
    terminal.print_table(
        f"For {'you' if user is None else f'user {user}'}, by {algorithm or model.personal.algorithms[0]}",
        (
            cells | {"score": row["score"], "reason": row["reason"]}
            for cells, row in zip(shown, rows, strict=True)
        ),
    )


def _typed(model: Model, text: str) -> tuple[Id, float | None]:
    name, equals, number = text.rpartition("=")
    try:
        name, rating = (name.strip(), float(number.replace(",", "."))) if equals else (text.strip(), None)
    except ValueError:
        raise SettingsError(f'--rate {text!r}: {number!r} is no number. Write it as "Alien=5".') from None
    return choose(model, name)["item_id"], rating


def _exported(model: Model, path: Path) -> list[tuple[Id, float | None]]:
    with path.open("rb") as file:
        ratings, unmatched = match_export(model, file.read(LARGEST_EXPORT + 1))
    if unmatched:
        terminal.note("\n  ".join(["Not matched:", *map(terminal.printable, unmatched)]))
    if not ratings:
        raise DataError(f"{path} has no rating of a title that is in the model.")
    terminal.note(f"Matched {len(ratings):,} of {counted(len(ratings) + len(unmatched), 'title')}.")
    return list(ratings)
