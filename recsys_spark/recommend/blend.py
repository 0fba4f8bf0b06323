"""The default recommender: EASE, what users rate next and neighbors, folded into one table of links."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from recsys_spark.recommend import ragged
from recsys_spark.recommend.head import KNN_NEIGHBORS, TYPICAL_LINKS, Head, kth_largest, typical
from recsys_spark.recommend.links import Links
from recsys_spark.recommend.taste import DEFAULT_HALF_LIFE, Scale

HEAD_LINKS = 300  # the largest of each item's weights, of either sign, rank as well as all of them
MEAN_DAMPING = 5
BEYOND_HEAD_WEIGHT = 0.5  # neighbors' votes only add up, where EASE's partly cancel

# Content speaks for an item until it has ratings of its own.
CONTENT_WEIGHT = 0.05
CONTENT_FADE = 20  # ratings at which its weight has halved
CONTENT_NEIGHBORS = 20


@dataclass(frozen=True)
class Mix:
    """The blend's settings, under the names of their options. The defaults suit film ratings."""

    ease_l2: float
    half_life: float = DEFAULT_HALF_LIFE
    follow_weight: float = 1.0
    knn_weight: float = 0.1
    popularity_bias: float = -0.15
    quality_bias: float = 0.2

    @staticmethod
    def usual(n_users: int) -> Mix:
        return Mix(ease_l2=round(250 * max(n_users / 5000, 1) ** (1 / 3)))

    def combine(self, ease: np.ndarray, follows: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """The weighted mean of the parts' links or, since scoring is linear, of their scores."""
        total = ease + self.follow_weight * follows + self.knn_weight * nearest
        return total / (1 + self.follow_weight + self.knn_weight)

    def priors(self, counts: np.ndarray, rating_sums: np.ndarray, head_size: int, scale: Scale) -> np.ndarray:
        """A factor on each item's score. Past the head, where nothing was validated, rarity earns no more."""
        floor = max(counts[:head_size].min(), 1)
        priors = (np.maximum(counts, floor) / counts.max()) ** self.popularity_bias
        if scale.explicit:
            above_mean = (rating_sums - counts * rating_sums.sum() / counts.sum()) / (counts + MEAN_DAMPING)
            priors *= np.exp(self.quality_bias * above_mean / scale.star)
        return priors.astype(np.float32)


def blend_links(
    mix: Mix, head: Head, priors: np.ndarray, counts: np.ndarray, by_ratings: Links, by_content: Links | None
) -> Links:
    """The mix between items of the head, neighbors wherever either end is beyond it, and content."""
    n_items = len(counts)
    parts = (head.ease(mix.ease_l2), head.next_items(), head.nearest_items())
    dense = mix.combine(*map(head.to_unit, parts))
    del parts
    dense *= priors[: head.size]
    dense[np.abs(dense) < kth_largest(np.abs(dense), HEAD_LINKS)] = 0
    total = sparse.csr_array(dense)
    total.resize((n_items, n_items))

    neighbors = by_ratings.strongest(KNN_NEIGHBORS)
    unit = typical(ragged.row_sums(*neighbors.strongest(TYPICAL_LINKS)[::2]), counts)
    beyond = neighbors.where(np.maximum(ragged.owners(neighbors.indptr), neighbors.target) >= head.size)
    total += _as_matrix(beyond, BEYOND_HEAD_WEIGHT * priors[beyond.target] / unit)
    if by_content is not None:
        alike = by_content.strongest(CONTENT_NEIGHBORS)
        fade = CONTENT_FADE / (CONTENT_FADE + ragged.spread(counts, alike.indptr))
        total += _as_matrix(alike, CONTENT_WEIGHT * fade * priors[alike.target])
    return Links.sorted(total.indptr, total.indices, total.data)


def _as_matrix(links: Links, factors: np.ndarray) -> sparse.csr_array:
    n_items = len(links.indptr) - 1
    weights = (links.weight * factors).astype(np.float32)
    return sparse.csr_array((weights, links.target.astype(np.int32), links.indptr), (n_items, n_items))
