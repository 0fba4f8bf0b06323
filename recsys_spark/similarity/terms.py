"""A catalog's fields as terms."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.errors import DataError

if TYPE_CHECKING:
    from recsys_spark.inputs.catalog import Catalog
    from recsys_spark.settings.similarity import ContentSettings

BETWEEN_WORDS = r"[^\p{L}\p{M}\p{N}]+"
UNSPACED_LETTER = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\p{M}*)"

# The fields to use when none are given, by name.
PROSE = re.compile(r"title|(product_?|item_?)?(name|description)|overview|summary|synopsis|plot", re.I)
LABELS = re.compile(r"genres|tags?|genome|(plot_?)?keywords?|(sub_?)?categor(y|ies)|brand", re.I)
CREDITS = re.compile(r"(directors?|writers?|actors?|cast|stars?|authors?|artists?)(_?\d)?(_?name)?", re.I)


class Terms(NamedTuple):
    """One entry for each time that a term occurs."""

    row: np.ndarray  # in the catalog, ascending
    term: pa.Array


def chosen_fields(catalog: Catalog, settings: ContentSettings) -> dict[str, pa.Array]:
    """The fields of --fields, or else the descriptive ones.

    A catalog with no director, actor or author is taken for a shop's. Its columns may have any name, so
    every column of words is used.
    """
    if settings.fields:
        return {name: catalog.field(name) for name in settings.fields}
    has_credits = any(map(CREDITS.fullmatch, catalog.field_names))
    chosen: dict[str, pa.Array] = {}
    for name in catalog.field_names:
        is_usual = any(kind.fullmatch(name) for kind in (PROSE, LABELS, CREDITS))
        if is_usual or (not has_credits and _holds_words(catalog, name)):
            cells = catalog.field(name)
            if not any(map(cells.equals, chosen.values())):  # `title` may be another name for a column
                chosen[name] = cells
    return chosen


def _holds_words(catalog: Catalog, name: str) -> bool:
    """Whether a field holds words, and not numbers, dates, codes, flags, links or nested records."""
    try:
        values = pc.list_flatten(catalog.field(name))[:1000].cast(pa.string())
    except DataError:
        return False
    other = pc.match_substring_regex(
        values, r"^[^\pL]*$|^\S*\d\S*$|://|^(true|false|yes|no)$", ignore_case=True
    )
    return len(values.filter(other)) < len(values) / 2


def terms_of(catalog: Catalog, settings: ContentSettings) -> Terms:
    parts = [_field_terms(name, cells, settings) for name, cells in chosen_fields(catalog, settings).items()]
    rows = np.concatenate([np.empty(0, np.int64), *(part.row for part in parts)])
    terms = pa.concat_arrays([pa.array([], pa.string()), *(part.term for part in parts)])
    order = np.argsort(rows, kind="stable")
    return Terms(rows[order], terms.take(order))


def _field_terms(name: str, cells: pa.Array, settings: ContentSettings) -> Terms:
    rows = pc.list_parent_indices(cells).to_numpy()
    values = pc.utf8_lower(pc.utf8_normalize(pc.list_flatten(cells).cast(pa.string()), "NFC"))
    if settings.tokens == "values":
        return Terms(rows, _labelled(name, values))
    if settings.tokens == "words":
        return _words(rows, values)
    if PROSE.fullmatch(name):
        return _words(rows, pc.replace_substring_regex(values, UNSPACED_LETTER, r" \1 "))
    # An actor is the same actor in actor_1_name and in actor_2_name.
    return Terms(rows, _labelled(re.sub(r"\d", "", name), values))


def _labelled(field: str, values: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(field, values, "=")


def _words(rows: np.ndarray, texts: pa.Array) -> Terms:
    split = pc.split_pattern_regex(texts, BETWEEN_WORDS)
    words = pc.list_flatten(split)
    is_word = pc.not_equal(words, "")
    return Terms(rows[pc.list_parent_indices(split).filter(is_word).to_numpy()], words.filter(is_word))
