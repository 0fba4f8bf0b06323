"""A person's ratings from a Letterboxd or IMDb export."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from recsys_spark.errors import DataError
from recsys_spark.model.items import Id
from recsys_spark.recommend.taste import Scale

if TYPE_CHECKING:
    from recsys_spark.model.model import Model

LARGEST_EXPORT = 20 * 2**20  # bytes; about 70,000 of IMDb's rows


class Layout(NamedTuple):
    """Column names in lower case, and the best mark. Both sites have ten steps."""

    title: str
    rating: str
    best: float


LETTERBOXD, IMDB = Layout("name", "rating", 5), Layout("title", "your rating", 10)
EXPECTED = (
    "Letterboxd's ratings.csv has the columns Name, Year and Rating; IMDb's has Const, Your Rating and Title."
)


class Matched(NamedTuple):
    ratings: list[tuple[Id, float]]  # on the model's scale
    unmatched: list[str]  # titles, with their years


def match_export(model: Model, data: bytes) -> Matched:
    """Match by IMDb id where there is one, and else by the exact title and a year within one."""
    ratings, unmatched, scale = {}, [], model.personal.scale
    for line, layout, row in _rows(data):
        title, year = row[layout.title], int(row["year"]) if row.get("year", "").isdecimal() else None
        item_id = model.match(title, year, row.get("const"))
        if item_id is not None and row[layout.rating]:
            ratings[item_id] = _rescaled(_mark(row[layout.rating], layout, line), scale)
        else:
            label = f"{title} ({year})" if year else title or row.get("const") or f"line {line}"
            unmatched.append(label if item_id is None else f"{label}: no rating")
    return Matched(list(ratings.items()), unmatched)


def _rows(data: bytes) -> Iterator[tuple[int, Layout, dict[str, str]]]:
    if len(data) > LARGEST_EXPORT:
        raise DataError(f"An export can be at most {LARGEST_EXPORT // 2**20} MB.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(
            "The export is not UTF-8 text. Give the CSV file, or save it again as CSV UTF-8."
        ) from None
    # A spreadsheet in much of Europe saves CSV with semicolons.
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=max(",;\t", key=text.partition("\n")[0].count)
    )
    try:
        names = [name.strip().lower() for name in next(reader, [])]
        layout = next(
            (known for known in (IMDB, LETTERBOXD) if {known.title, known.rating} <= set(names)), None
        )
        if layout is None:
            raise DataError(
                f"This is no ratings export: its first line is {text[:80].partition(chr(10))[0]!r}. {EXPECTED}"
            )
        for cells in ([cell.strip() for cell in cells] for cells in reader):
            if any(cells):
                yield (
                    reader.line_num,
                    layout,
                    dict.fromkeys(names, "") | dict(zip(names, cells, strict=False)),
                )
    except csv.Error as error:
        raise DataError(f"Line {reader.line_num} of the export is not CSV: {error}.") from None


def _mark(text: str, layout: Layout, line: int) -> float:
    """From 0 for the site's worst mark to 1 for its best."""
    try:
        steps = float(text.replace(",", ".")) * 10 / layout.best
    except ValueError:
        steps = 0
    if not 1 <= steps <= 10:
        raise DataError(
            f"Line {line} of the export has the rating {text!r}; it should be {layout.best / 10:g} to {layout.best:g}."
        )
    return (steps - 1) / 9


def _rescaled(mark: float, scale: Scale) -> float:
    if scale.explicit:
        return round(scale.low + mark * (scale.high - scale.low), 6)
    return 1 if mark >= 0.5 else -1 if mark < 0.25 else 0  # a like, a dislike, or merely seen
