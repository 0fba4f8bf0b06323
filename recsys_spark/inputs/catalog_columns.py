"""A catalog's own columns to ids, titles, years, genres and fields, with one row for each item."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.errors import DataError
from recsys_spark.inputs.cells import count_true, integer_ids, is_text, one_array, text_ids, trimmed
from recsys_spark.inputs.columns import USUAL_NAMES, find_column, usual_columns
from recsys_spark.inputs.list_cells import listed_values
from recsys_spark.settings.input import NONE, InputSettings
from recsys_spark.wording import counted

log = logging.getLogger(__name__)

_ID_NAMES, _THING_NAMES = USUAL_NAMES["item"][:3], USUAL_NAMES["item"][3:]
CATALOG_NAMES = {
    "id": (*_ID_NAMES, "id", "tconst const", "item product"),
    "title": (*USUAL_NAMES["title"][:-1], "name", *_THING_NAMES, USUAL_NAMES["title"][-1]),
    "year": ("year titleyear releaseyear startyear yearofpublication", "releasedate released"),
    "genres": ("genres", "genre", "categories category"),
    "imdb": ("imdbid", "tconst const", "movieimdblink imdblink imdburl"),
}
NO_VALUES = ("", "\\N", "(no genres listed)")
_YEAR_AT_END = r"\s*\((?P<year>(?:18|19|20)\d\d)(?:[-–]\d{0,4})?\)+$"


@dataclass
class CatalogColumns:
    ids: pa.Array
    has_own_ids: bool
    titles: pa.Array
    years: pa.Array
    genres: pa.Array
    imdb_ids: pa.Array | None
    fields: dict[str, Callable[[], pa.Array]]
    as_read: pa.Table


def describe_items(table: pa.Table, name: str, settings: InputSettings, is_file: bool) -> CatalogColumns:
    roles = _roles(table.column_names, name, settings)
    ids = _ids(one_array(table[roles["id"]]), is_file) if "id" in roles else None
    text = {role: tidy(table[column]) for role, column in roles.items() if role not in ("id", "genres")}
    nothing = pa.nulls(len(table), pa.string())
    titles = text.get("title", nothing)
    year_text = _extract(text.get("year", nothing), r"(?P<year>(?:1[4-9]|20)\d\d)")
    years = pc.coalesce(year_text, _extract(titles, _YEAR_AT_END))

    if ids is None:  # two films may share a title, but not a year too
        rows = _first_rows(
            pc.binary_join_element_wise(titles, years.fill_null(""), "\n"), name, "title and year"
        )
        ids = pa.array(rows + 1)
    else:
        rows = _first_rows(ids, name, "id")
        ids = ids.take(rows)
    if not len(rows):
        raise DataError(f"{name} is empty: it lists no items.")
    table, titles = table.take(rows), titles.take(rows)

    fields = {
        column: partial(split_values, table[column])
        for column in table.column_names
        if column != roles.get("id")
    }
    if "genres" in roles:
        fields["genres"] = fields[roles["genres"]] = partial(_genres, table[roles["genres"]])
    if "title" in roles:
        fields["title"] = fields[roles["title"]] = partial(_bare_titles, titles)
    return CatalogColumns(
        ids,
        has_own_ids="id" in roles,
        titles=titles,
        years=years.take(rows).cast(pa.int32()),
        genres=fields["genres"]() if "genres" in roles else split_values(nothing[: len(rows)]),
        imdb_ids=imdb_digits(text["imdb"].take(rows)) if "imdb" in roles else None,
        fields=dict(fields),
        as_read=table,
    )


def tidy(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Text in one Unicode form, with single plain spaces, and null where there is none."""
    text = one_array(column).cast(pa.string())
    is_odd = pc.match_substring_regex(text, r"[^!-~ ]|  ").fill_null(False)
    if count_true(is_odd):
        plain = [
            " ".join(normalize("NFC", cell).replace("\0", " ").split())
            for cell in text.filter(is_odd).to_pylist()
        ]
        text = pc.replace_with_mask(text, is_odd, pa.array(plain, pa.string()))
    return trimmed(text)


def split_values(column: pa.Array | pa.ChunkedArray, separator: str = r"\s*\|\s*") -> pa.Array:
    """Each cell's values as a list: `a|b` and `["a", "b"]` have two, and an empty cell none."""
    lists = one_array(column)
    if not (pa.types.is_list(lists.type) or pa.types.is_large_list(lists.type)):
        text = tidy(lists)
        lists = pc.split_pattern_regex(text, separator)
        if pc.any(pc.match_substring_regex(text, r"^([\[{]|\(')")).as_py():
            parsed = pa.array(map(listed_values, text.to_pylist()), lists.type)
            lists = pc.if_else(parsed.is_valid(), parsed, lists)
    elif lists.type.value_type.num_fields:  # records, or lists of lists
        lists = pa.array(map(listed_values, lists.to_pylist()), pa.list_(pa.string()))
    values = trimmed(tidy(lists.flatten()), NO_VALUES)
    return as_lists(values, pc.list_parent_indices(lists), len(lists))


def as_lists(values: pa.Array, rows: pa.Array, n_rows: int) -> pa.Array:
    """For each of `n_rows`, the values that belong to it. Those with a null on either side are left out."""
    is_known = pc.and_(values.is_valid(), rows.is_valid())
    owners = rows.filter(is_known).to_numpy()
    offsets = np.concatenate([[0], np.bincount(owners, minlength=n_rows).cumsum()]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, values.filter(is_known).take(np.argsort(owners, kind="stable")))


def imdb_digits(text: pa.Array) -> pa.Array:
    """As links.csv has them: 0114709, from that, from 114709, or from a link with tt0114709."""
    return pc.utf8_lpad(_extract(text, r"(?:^|tt)(?P<digits>\d+)"), 7, "0")


def _roles(names: list[str], name: str, settings: InputSettings) -> dict[str, str]:
    roles = {
        role: found[0] for role, tiers in CATALOG_NAMES.items() if (found := usual_columns(names, tiers))
    }
    if roles.get("title") == roles.get("id"):
        roles.pop("title", None)
    # A position is the catalog's only if there are no ratings whose columns it could count.
    item = settings.item_column
    if item and not (item.isdecimal() and settings.data) and (found_id := find_column(names, item)):
        roles["id"] = found_id
    if settings.title_column == NONE:
        roles.pop("title", None)
    elif settings.title_column:
        if found_title := find_column(names, settings.title_column):
            roles["title"] = found_title
        elif "title" not in roles:
            raise DataError(f"--title-column {settings.title_column}: {name} has only {', '.join(names)}.")
    if "id" not in roles and "title" not in roles:
        raise DataError(
            f"{name} has no id or title column. Its columns are {', '.join(names)}. "
            "Choose with --item-column or --title-column."
        )
    if "title" not in roles and not settings.title_column:
        log.warning("%s has no title column among %s. Choose with --title-column.", name, ", ".join(names))
    return roles


def _ids(column: pa.Array, is_file: bool) -> pa.Array:
    integers = integer_ids(column) if is_file or not is_text(column.type) else None
    return text_ids(column) if integers is None else integers


def _first_rows(keys: pa.Array, name: str, key_name: str) -> np.ndarray:
    codes = keys.dictionary_encode().indices.fill_null(-1).to_numpy()
    distinct, rows = np.unique(codes, return_index=True)
    rows = rows[distinct >= 0]
    if keys.null_count:
        log.warning("%s: left out %s with no %s", name, counted(keys.null_count, "row"), key_name.split()[0])
    if repeats := len(keys) - keys.null_count - len(rows):
        log.warning("%s: left out %s with an earlier row's %s", name, counted(repeats, "row"), key_name)
    return rows


def _genres(column: pa.ChunkedArray) -> pa.Array:
    """`COMEDY` and `Comedy.` take the spelling that most items have."""
    lists = split_values(column, r"\s*[|,;]\s*")
    values = lists.flatten()
    spellings = [spelling for spelling, _ in Counter(values.to_pylist()).most_common()]
    keys = [normalize("NFKC", spelling).casefold().rstrip(".") for spelling in spellings]
    usual = dict(zip(reversed(keys), reversed(spellings), strict=True))
    respelled = pa.array([usual[key] for key in keys], pa.string())
    return pa.ListArray.from_arrays(
        lists.offsets, respelled.take(pc.index_in(values, pa.array(spellings, pa.string())))
    )


def _bare_titles(titles: pa.Array) -> pa.Array:
    bare = trimmed(pc.replace_substring_regex(titles, _YEAR_AT_END, ""))
    return as_lists(bare, pa.array(np.arange(len(bare))), len(bare))


def _extract(text: pa.Array, pattern: str) -> pa.Array:
    return pc.extract_regex(text, pattern).flatten()[0]
