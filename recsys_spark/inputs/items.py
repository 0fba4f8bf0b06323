"""The `items` table, which joins the ratings' totals to the catalog."""

from __future__ import annotations

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.errors import DataError
from recsys_spark.inputs.catalog import Catalog
from recsys_spark.inputs.catalog_columns import split_values, tidy
from recsys_spark.inputs.cells import one_array
from recsys_spark.wording import counted

log = logging.getLogger(__name__)


def items_table(catalog: Catalog | None, totals: pa.Table | None, titles: pa.Table | None) -> pa.Table:
    """The rated items in the order of `totals`, then the catalog's other items by id.

    `totals` has item_id, rating_count and mean_rating, and `titles` item_id and title.
    """
    if totals is None:
        assert catalog is not None
        schema = {
            "item_id": catalog.table["item_id"].type,
            "rating_count": pa.int64(),
            "mean_rating": pa.float64(),
        }
        totals = pa.schema(schema).empty_table()
    rated = one_array(totals["item_id"])
    if catalog is None:
        ids, known = rated, {}
    else:
        ids, rows = _join(rated, catalog)
        known = {name: one_array(catalog.table[name]).take(rows) for name in catalog.table.column_names}

    nothing = pa.nulls(len(ids), pa.string())
    from_events = nothing
    if titles is not None:
        from_events = tidy(titles["title"]).take(
            pc.index_in(ids, one_array(titles["item_id"]).cast(ids.type))
        )
    n_unrated = len(ids) - len(rated)
    counts, means = one_array(totals["rating_count"]), one_array(totals["mean_rating"])
    columns = {
        "item_id": ids,
        "title": pc.coalesce(known.get("title", nothing), from_events, ids.cast(pa.string())),
        "year": known.get("year", nothing.cast(pa.int32())),
        "genres": split_values(known.get("genres", nothing)),
        "rating_count": pa.concat_arrays([counts, pa.array(np.zeros(n_unrated, np.int64)).cast(counts.type)]),
        "mean_rating": pa.concat_arrays([means, pa.nulls(n_unrated, means.type)]),
    }
    return pa.table(columns | ({"imdb_id": known["imdb_id"]} if "imdb_id" in known else {}))


def _join(rated: pa.Array, catalog: Catalog) -> tuple[pa.Array, pa.Array]:
    """All ids, and the catalog's row for each. If either side has text ids, all become text."""
    listed = one_array(catalog.table["item_id"])
    name = catalog.origin["data"]
    if len(rated) and not catalog.has_own_ids:
        raise DataError(
            f"{name} has no id column, so the ratings cannot be matched to it. "
            "Add one, or give --item-column a name that both files have."
        )
    if rated.type != listed.type:
        rated, listed = rated.cast(pa.string()), listed.cast(pa.string())
    unrated = listed.filter(pc.invert(pc.is_in(listed, rated))).sort()
    if n_unlisted := len(rated) + len(unrated) - len(listed):
        log.warning(
            "The catalog in %s lacks %s of %s", name, f"{n_unlisted:,}", counted(len(rated), "rated item")
        )
    ids = pa.concat_arrays([rated, unrated])
    return ids, pc.index_in(ids, listed)
