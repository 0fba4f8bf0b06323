"""`recommend`: a personal list, without Spark."""

from pathlib import Path
from typing import Any

import click

from recsys_spark import terminal
from recsys_spark.cli import options
from recsys_spark.cli.similar import choose
from recsys_spark.errors import DataError, NotFoundError, SettingsError
from recsys_spark.lookup.exports import LARGEST_EXPORT, match_export
from recsys_spark.lookup.items import display_title
from recsys_spark.lookup.model import Model
from recsys_spark.lookup.options import ListOptions
from recsys_spark.lookup.personal import Rated
from recsys_spark.wording import counted


@options.list_options(ListOptions)
@click.command()
@click.option(
    "--user", help="The id of a user in the model's ratings. With ratings too, those are the newest."
)
@click.option(
    "--rate", "typed", multiple=True, metavar="TITLE=RATING",
    help='As "Alien=5" or "id:1214=5"; with no rating, a like. Give it once for each item.',
)  # fmt: skip
@click.option(
    "--from-file", "export", type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An export of ratings: Letterboxd's zip or ratings.csv, or IMDb's CSV.",
)  # fmt: skip
@click.option("--algorithm", help="Another recommender that the model holds, such as als.")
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
    **given: Any,
) -> None:
    """A personal list, each row with its reason."""
    if user is None and not (typed or export):
        raise SettingsError('Say whom the list is for: --user 7, --rate "Alien=5" or --from-file export.csv.')
    model = Model.open(model_uri)
    chosen = options.parsed(ListOptions, given, model)
    ratings = (_exported(model, export) if export else []) + [_typed(model, text) for text in typed]
    rows, skipped, is_known = model.personal_list(user, ratings, n, chosen, algorithm)
    if user is None and len(skipped) == len(ratings):
        raise NotFoundError(f"The model has no item with the id {skipped[0]!r}. Look it up by its title.")

    if model.simulated:
        terminal.note(terminal.SIMULATED)
    if skipped:
        terminal.note(f"Skipped, since the model has no such id: {', '.join(map(repr, skipped))}.")
    if user is not None and not is_known:
        instead = (
            "only the given ratings count" if len(skipped) < len(ratings) else "these are popular lately"
        )
        terminal.note(f"The model does not know the user {user!r}, so {instead}.")
    if len(rows) < n:
        left_out = {"exclude": "rated already", "include": "disliked", "only": "new to the user, disliked"}
        terminal.note(
            f"Only {len(rows)} of {n}: every other item is {left_out[chosen.seen]}, blocked or filtered out."
        )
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


def _typed(model: Model, text: str) -> Rated:
    name, equals, number = text.rpartition("=")
    try:
        name, rating = (name.strip(), float(number.replace(",", "."))) if equals else (text.strip(), None)
    except ValueError:
        raise SettingsError(f'--rate {text!r}: {number!r} is no number. Write it as "Alien=5".') from None
    return Rated(
        name[3:].strip() if name.lower().startswith("id:") else choose(model, name)["item_id"], rating
    )


def _exported(model: Model, path: Path) -> list[Rated]:
    with path.open("rb") as file:
        ratings, *left_out = match_export(model, file.read(LARGEST_EXPORT + 1))
    for heading, titles in zip(("Not matched:", "No rating:", "Not films:"), left_out, strict=True):
        if titles:
            terminal.note("\n  ".join([heading, *map(terminal.printable, titles)]))
    if not ratings:
        raise DataError(f"{path} has no rating of a title that is in the model.")
    terminal.note(f"Matched {len(ratings):,} of {counted(len(ratings) + len(left_out[0]), 'title')}.")
    return [Rated(item_id, rating, timestamp=0) for item_id, rating in ratings]  # all equally recent
