"""What the report says about the ratings. `report --json` prints these figures as they are."""

from collections import Counter

import numpy as np
import pyarrow as pa

from recsys_spark.lookup import charts
from recsys_spark.lookup.items import ItemIndex
from recsys_spark.lookup.options import Filters
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.report.counts import RatingCounts, count_ratings, count_ratings_in_bins
from recsys_spark.report.distributions import Figures, count_distribution, histogram, timeline, value_edges

CHART_LENGTH = 10


def rating_figures(packed: PackedRatings, items: pa.Table, min_ratings: int | None) -> Figures:
    """`items` is the table of that name, with titles. Figures that the input cannot give are None."""
    counted = count_ratings(packed)
    counts = packed.item_counts
    index = ItemIndex(items)
    minimum = Filters(min_ratings=min_ratings)
    rated = packed.has_ratings
    return {
        "n_ratings": packed.n_ratings,
        "n_users": packed.n_users,
        "n_items": len(counts),
        "n_unrated_items": len(items) - len(counts),
        "sparsity": 1 - packed.n_ratings / (packed.n_users * len(counts)),
        "ratings_per_user": count_distribution(counted.users_by_count),
        "ratings_per_item": count_distribution(Counter(counts.tolist())),
        "top_tenth_share": float(counts[: max(len(counts) // 10, 1)].sum() / packed.n_ratings),
        "ratings": _ratings(packed, counted) if rated else None,
        "item_means": _item_means(packed) if rated else None,
        "most_rated": charts.most_rated(index, CHART_LENGTH),
        "best_rated": charts.best_rated(index, CHART_LENGTH, minimum) if rated else None,
        "best_rated_min_ratings": charts.least_ratings(index, minimum) if rated else None,
        "over_time": timeline(counted.ratings_by_day),
        "dropped": {reason: count for reason, count in packed.dropped.items() if count},
        "pair_work": packed.pair_work,
        "heaviest_users": [
            {**user, "work_share": user["count"] ** 2 / packed.pair_work}
            for user in packed.heaviest.to_pylist()
        ],
    }


def _ratings(packed: PackedRatings, counted: RatingCounts) -> Figures:
    if counted.ratings_by_value is None:
        edges = value_edges(counted.lowest, counted.highest)
        bars = histogram(edges, count_ratings_in_bins(packed, edges))
    else:
        values = sorted(counted.ratings_by_value)
        bars = {"values": values, "counts": [counted.ratings_by_value[value] for value in values]}
    return {"min": counted.lowest, "max": counted.highest, "mean": packed.mean_rating, "histogram": bars}


def _item_means(packed: PackedRatings) -> Figures:
    means = packed.items["mean_rating"].drop_null().to_numpy()
    edges = value_edges(means.min(), means.max())
    return histogram(edges, np.histogram(means, edges)[0])
