"""A person's ratings from a Letterboxd or IMDb export."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from recsys_spark.data.small_file import read_small_file
from recsys_spark.data.spelling import parse_number
from recsys_spark.errors import DataError
from recsys_spark.model.items import Id
from recsys_spark.recommend.taste import Scale

if TYPE_CHECKING:
    from recsys_spark.model.model import Model

LARGEST_EXPORT = 20 * 2**20  # bytes; about 70,000 of IMDb's rows
LAST_YEAR = 9999


class Layout(NamedTuple):
    """Column names as `read_small_file` gives them, and the best mark. Both sites have ten steps."""

    title: str
    rating: str
    best: float


LETTERBOXD, IMDB = Layout("name", "rating", 5), Layout("title", "yourrating", 10)
COLUMNS = ("Name", "Title", "Year", "Rating", "Your Rating", "Const")


class Matched(NamedTuple):
    ratings: list[tuple[Id, float]]  # on the model's scale
    unmatched: list[str]  # titles, with their years


def match_export(model: Model, data: bytes) -> Matched:
    """Match by IMDb id where there is one, and else by the exact title and a year within one."""
    if len(data) > LARGEST_EXPORT:
        raise DataError(f"An export can be at most {LARGEST_EXPORT // 2**20} MB.")
    rows = read_small_file(data, "The export", COLUMNS)
    layout, scale = _layout(rows), model.personal.scale
    ratings, unmatched = {}, []
    for row in rows:
        title, year = row[layout.title], _year(row.get("year", ""))
        label = f"{title} ({year})" if year else title or row.get("const", "(no title)")
        if not row[layout.rating]:
            unmatched.append(f"{label}: no rating")
        elif (item_id := model.match(title, year, row.get("const"))) is None:
            unmatched.append(label)
        else:
            ratings[item_id] = _rescaled(_mark(row[layout.rating], layout, label), scale)
    return Matched(list(ratings.items()), unmatched)


def _layout(rows: list[dict[str, str]]) -> Layout:
    for layout in (IMDB, LETTERBOXD):
        if rows and {layout.title, layout.rating} <= rows[0].keys():
            return layout
    raise DataError(
        "The export holds no ratings. Letterboxd's ratings.csv has the columns Name, Year and Rating; "
        "IMDb's has Const, Your Rating and Title."
    )


def _year(text: str) -> int | None:
    """None for an empty cell, or one that is no number."""
    year = parse_number(text)
    if year and not 0 < year <= LAST_YEAR:
        raise DataError(f"The export gives {text[:40]!r} as a year.")
    return int(year or 0) or None


def _mark(text: str, layout: Layout, label: str) -> float:
    """From 0 for the site's worst mark to 1 for its best."""
    steps = (parse_number(text) or 0) * 10 / layout.best
    if not 1 <= steps <= 10:
        raise DataError(
            f"The export rates {label} {text!r}; it should be {layout.best / 10:g} to {layout.best:g}."
        )
    return (steps - 1) / 9


def _rescaled(mark: float, scale: Scale) -> float:
    if scale.explicit:
        return round(scale.low + mark * (scale.high - scale.low), 6)
    return 1 if mark >= 0.5 else -1 if mark < 0.25 else 0  # a like, a dislike, or merely seen
