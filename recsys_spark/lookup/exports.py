"""A person's ratings from a Letterboxd or IMDb export."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from typing import TYPE_CHECKING, NamedTuple

from recsys_spark.errors import DataError
from recsys_spark.inputs.formats.small_file import read_small_file
from recsys_spark.inputs.scale import RatingScale
from recsys_spark.inputs.spelling import parse_number
from recsys_spark.lookup.items import Id

if TYPE_CHECKING:
    from recsys_spark.lookup.model import Model

LARGEST_EXPORT = 20 * 2**20  # bytes; about 70,000 of IMDb's rows
LAST_YEAR = 9999


class ExportFormat(NamedTuple):
    """Column names as `read_small_file` gives them, and the best mark. Both sites have ten steps."""

    title: str
    rating: str
    best: float


LETTERBOXD, IMDB = ExportFormat("name", "rating", 5), ExportFormat("title", "yourrating", 10)
COLUMNS = ("Name", "Title", "Year", "Rating", "Your Rating", "Const", "Title Type")
NO_FILM = re.compile(r"game|episode|podcast|music|^tv ?series", re.IGNORECASE)


class MatchedExport(NamedTuple):
    ratings: list[tuple[Id, float]]  # on the model's scale
    # The rest are titles, with their years.
    unmatched: list[str]
    unrated: list[str]  # such as a diary's
    not_films: list[str]  # IMDb's games, series and episodes


def match_export(model: Model, data: bytes) -> MatchedExport:
    """Match by IMDb id where there is one, and else by the exact title and a year within one."""
    if len(data) <= LARGEST_EXPORT and data.startswith(b"PK\x03\x04"):
        data = _ratings_in_zip(data)
    if len(data) > LARGEST_EXPORT:
        raise DataError(f"An export can be at most {LARGEST_EXPORT // 2**20} MB.")
    rows = read_small_file(data, "The export", COLUMNS)
    site, scale = _format_of(rows), model.personal.scale
    ratings, found = {}, MatchedExport([], [], [], [])
    for row in rows:
        title, year = row[site.title], _year(row.get("year", ""))
        label = f"{title} ({year})" if year else title or row.get("const", "(no title)")
        is_film = not NO_FILM.search(row.get("titletype", ""))  # a game often has its film's name and year
        if not row[site.rating]:
            found.unrated.append(label)
        elif (item_id := model.match(title if is_film else None, year, row.get("const"))) is None:
            (found.unmatched if is_film else found.not_films).append(label)
        else:
            ratings[item_id] = _rescaled(_mark(row[site.rating], site, label), scale)
    return found._replace(ratings=list(ratings.items()))


def _ratings_in_zip(data: bytes) -> bytes:
    """Letterboxd's zip also has a diary, and folders of deleted entries."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = [name for name in archive.namelist() if name.rpartition("/")[2].lower() == "ratings.csv"]
            if not names:
                raise DataError("The zip holds no ratings.csv. Letterboxd's export has one.")
            member = archive.getinfo(min(names, key=len))
            if member.compress_type not in (
                zipfile.ZIP_STORED,
                zipfile.ZIP_DEFLATED,
            ):  # those unpack unbounded
                raise DataError(
                    "The zip is compressed in an unusual way. Unpack it, and give its ratings.csv."
                )
            with archive.open(member) as file:
                return file.read(LARGEST_EXPORT + 1)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError) as error:
        raise DataError(f"The zip cannot be read: {error}") from None


def _format_of(rows: list[dict[str, str]]) -> ExportFormat:
    for site in (IMDB, LETTERBOXD):
        if rows and {site.title, site.rating} <= rows[0].keys():
            return site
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


def _mark(text: str, site: ExportFormat, label: str) -> float:
    """From 0 for the site's worst mark to 1 for its best."""
    steps = (parse_number(text) or 0) * 10 / site.best
    if not 1 <= steps <= 10:
        raise DataError(
            f"The export rates {label} {text!r}; it should be {site.best / 10:g} to {site.best:g}."
        )
    return (steps - 1) / 9


def _rescaled(mark: float, scale: RatingScale) -> float:
    if scale.explicit:
        return round(scale.low + mark * (scale.high - scale.low), 6)
    return 1 if mark >= 0.5 else -1 if mark < 0.25 else 0  # a like, a dislike, or merely seen
