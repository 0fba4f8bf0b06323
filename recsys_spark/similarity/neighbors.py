"""Neighbors by ratings."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np

from recsys_spark.errors import DataError
from recsys_spark.matrix.pack import transposed
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.settings.similarity import NeighborSettings
from recsys_spark.similarity.blocked import blocked_join
from recsys_spark.similarity.kernels.score import MEASURES
from recsys_spark.similarity.kernels.top_k import MAX_ITEMS
from recsys_spark.similarity.lists import ItemRanges, NeighborLists
from recsys_spark.similarity.measures.base import Measure
from recsys_spark.similarity.similarity_input import SimilarityInput
from recsys_spark.similarity.weighting import Weighting
from recsys_spark.wording import counted

log = logging.getLogger(__name__)

NOTABLE_SHARE = 0.05


def find_neighbors(
    packed: PackedRatings, settings: NeighborSettings, listable: np.ndarray | None = None
) -> NeighborLists:
    """`listable` marks, by item_idx, the items that may appear in a list."""
    n_items = int(np.count_nonzero(packed.item_counts >= settings.min_ratings))
    listable = np.ones(n_items, bool) if listable is None else listable[:n_items]
    measure = MEASURES[settings.measure]
    if measure.values in ("ones", "walk") or settings.weighting == "binary":
        packed = packed.likes()  # these ignore the values, and would count a dislike as a like
    elif measure.values.startswith("centered"):
        packed = packed.marks()
    return self_join(packed, settings, measure, listable)


def find_user_neighbors(packed: PackedRatings, settings: NeighborSettings) -> NeighborLists:
    """The same with users and items swapped, so `min_ratings` counts a user's ratings."""
    by_item = transposed(packed)
    log_work(by_item, settings, compared="user", through="item")
    lists = find_neighbors(by_item, settings).compute()
    by_item.slices.release()
    return replace(lists, id_column="user_id")


def self_join(
    packed: PackedRatings,
    settings: NeighborSettings,
    measure: Measure,
    listable: np.ndarray,
    weighting: Weighting | None = None,
) -> NeighborLists:
    """The top k among the first `len(listable)` items. A neighbor's score is multiplied by its `listable`."""
    if len(listable) > MAX_ITEMS:
        raise DataError(
            f"{len(listable):,} is more than the {MAX_ITEMS:,} that can be compared. Raise --min-ratings."
        )
    ranges = ItemRanges(settings.top_k)
    if len(listable) < 2:
        return NeighborLists(packed.exchange, packed.exchange.put([]), ranges, packed.item_ids, 0)
    weighting = weighting or Weighting.of(packed, settings, measure)
    join_input = SimilarityInput(packed, settings, weighting, listable)
    if settings.engine == "join":
        from recsys_spark.similarity.join import dataframe_join as engine
    else:
        engine = blocked_join
    return NeighborLists(packed.exchange, engine(join_input, ranges), ranges, packed.item_ids, len(listable))


def log_work(
    packed: PackedRatings, settings: NeighborSettings, compared: str = "item", through: str = "user"
) -> None:
    """Log the number of pairs, and the heaviest user if that one causes much of the work."""
    n_items = np.count_nonzero(packed.item_counts >= settings.min_ratings)
    which = f" with {settings.min_ratings}+ ratings" if settings.min_ratings > 1 else ""
    log.info(
        f"Comparing {counted(int(n_items), compared)}{which} by {settings.measure}: "
        f"up to {counted((packed.pair_work - packed.n_ratings) // 2, 'pair')} of ratings"
    )
    (heaviest,) = packed.heaviest[:1].to_pylist()
    share = heaviest["count"] ** 2 / packed.pair_work
    if share >= NOTABLE_SHARE and share * packed.n_users > 4:
        log.info(
            "%s %r has %s ratings and causes %.0f%% of the work",
            through.capitalize(), heaviest["user_id"], f"{heaviest['count']:,}", 100 * share,
        )  # fmt: skip
