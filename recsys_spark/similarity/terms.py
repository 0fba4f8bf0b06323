"""A catalog's fields as terms."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.errors import DataError
from recsys_spark.matrix import ragged

if TYPE_CHECKING:
    from recsys_spark.inputs.catalog import Catalog
    from recsys_spark.settings.similarity import ContentSettings

MOST_TELLING = 30
BETWEEN_WORDS = r"[^\p{L}\p{M}\p{N}]+"
UNSPACED_LETTER = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\p{M}*)"
# Single letters, the numbers of sequels, and articles and prepositions in five languages.
STOP_WORDS = (
    "^([a-zà0-9]|ii|iii|iv|vi|part|an|and|at|by|for|from|in|is|of|on|or|the|to|with"
    "|au|de|des|du|en|et|la|le|les|un|une|del|el|las|los|una|di|il|das|der|ein|eine|und)$"
)

# The fields to use when none are given, by name.
PROSE = re.compile(r"title|(product_?|item_?)?(name|description)|overview|summary|synopsis|plot", re.I)
LABELS = re.compile(r"genres|tags?|genome|(plot_?)?keywords?|(sub_?)?categor(y|ies)|brand", re.I)
CREDITS = re.compile(r"(directors?|writers?|actors?|cast|stars?|authors?|artists?)(_?\d)?(_?name)?", re.I)


class Terms(NamedTuple):
    """One entry for each time that a term occurs."""

    row: np.ndarray  # in the catalog, ascending
    term: pa.Array

    @staticmethod
    def joined(parts: list[Terms]) -> Terms:
        rows = np.concatenate([part.row for part in parts])
        order = np.argsort(rows, kind="stable")
        return Terms(rows[order], pa.concat_arrays([part.term for part in parts]).take(order))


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


def terms_by_field(catalog: Catalog, settings: ContentSettings) -> dict[str, Terms]:
    """The fields that have any terms. Whichever column holds the titles is called `title`."""
    parts, titles = defaultdict(list), catalog.field("title") if "title" in catalog.field_names else None
    for name, cells in chosen_fields(catalog, settings).items():
        if len((terms := _field_terms(name, cells, settings)).row):
            parts["title" if titles is not None and cells.equals(titles) else _unnumbered(name)].append(terms)
    return {name: Terms.joined(of_field) for name, of_field in parts.items()}


def telling_terms(fields: dict[str, Terms], item_idx: np.ndarray, n_items: int) -> pa.Array:
    """For each item, its rarest terms that another item has too, to show what two items share."""
    rows, terms = Terms.joined(list(fields.values()))
    encoded = terms.dictionary_encode()
    items, codes = np.divmod(
        np.unique(item_idx[rows].astype(np.int64) << 32 | encoded.indices.to_numpy()), 2**32
    )
    n_with = np.bincount(codes)[codes]
    order = np.lexsort((n_with, items))
    order = order[n_with[order] > 1]
    indptr = ragged.indptr_of(np.bincount(items[order], minlength=n_items))
    kept = ragged.position_in_row(indptr) < MOST_TELLING
    return ragged.to_arrow(ragged.filtered(indptr, kept), encoded.dictionary.take(codes[order[kept]]))


def _unnumbered(field: str) -> str:
    """An actor is the same actor in actor_1_name and in actor_2_name."""
    return re.sub(r"\d", "", field)


def _field_terms(name: str, cells: pa.Array, settings: ContentSettings) -> Terms:
    rows = pc.list_parent_indices(cells).to_numpy()
    values = pc.utf8_lower(pc.utf8_normalize(pc.list_flatten(cells).cast(pa.string()), "NFC"))
    if settings.tokens == "values":
        return Terms(rows, _labelled(name, values))
    if settings.tokens == "words":
        return _words(rows, values)
    if PROSE.fullmatch(name):
        words = _words(rows, pc.replace_substring_regex(values, UNSPACED_LETTER, r" \1 "))
        return words if settings.is_plain_cosine else _without_stop_words(words)
    return Terms(rows, _labelled(_unnumbered(name), values))


def _without_stop_words(words: Terms) -> Terms:
    kept = pc.invert(pc.match_substring_regex(words.term, STOP_WORDS))
    return Terms(words.row[kept.to_numpy(zero_copy_only=False)], words.term.filter(kept))


def _labelled(field: str, values: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(field, values, "=")


def _words(rows: np.ndarray, texts: pa.Array) -> Terms:
    split = pc.split_pattern_regex(texts, BETWEEN_WORDS)
    words = pc.list_flatten(split)
    is_word = pc.not_equal(words, "")
    return Terms(rows[pc.list_parent_indices(split).filter(is_word).to_numpy()], words.filter(is_word))
