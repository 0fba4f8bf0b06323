"""Which items may appear in a list. The others still count as evidence, and still get lists."""

import logging
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

log = logging.getLogger(__name__)


def listable_items(items: pa.Table, excluded: Collection[object], min_mean: float | None) -> np.ndarray:
    """A flag for each row of `items`, which has item_id and mean_rating."""
    listable = np.ones(len(items), bool)
    if excluded:
        ids, unwanted = (
            items["item_id"].cast(pa.string()),
            pa.array({str(id_) for id_ in excluded}, pa.string()),
        )
        if pa.types.is_integer(items["item_id"].type):  # as in the ratings, 17850.0 is 17850
            unwanted = pc.replace_substring_regex(unwanted, r"\.0+$", "")
        listable &= ~pc.is_in(ids, unwanted).to_numpy()
        if unknown := unwanted.filter(pc.invert(pc.is_in(unwanted, ids.combine_chunks()))).to_pylist():
            log.warning("The input lacks %d of the ids to exclude, such as %r", len(unknown), min(unknown))
    if min_mean is not None:
        listable &= items["mean_rating"].to_numpy() >= min_mean  # an unrated item's NaN fails
    return listable
