"""Choosing the blend's mix while it is being fitted, on the latest ratings of a sample of users."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict

import numpy as np

from recsys_spark.evaluation.holdout import Holdout
from recsys_spark.evaluation.metrics import ndcg
from recsys_spark.evaluation.search import Point, climb
from recsys_spark.evaluation.splits import UserTimeSplit
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.recommend.blend import Mix
from recsys_spark.recommend.head import Head, as_matrix
from recsys_spark.recommend.histories import Histories
from recsys_spark.recommend.taste import Scale, Taste

SAMPLED_USERS, SAMPLED_RATINGS = 3000, 1_000_000  # whichever is reached first
FEWEST_USERS = 50  # with fewer to judge by, the usual mix stays
VALIDATION_SHARE = 0.2
LIST_LENGTH = 20  # longer than the lists that people see, for a less noisy score
MARGIN = 1.5  # standard errors


def choose_mix(
    usual: Mix, fixed: Collection[str], head: Head, sample: UserSlice, scale: Scale, seed: int
) -> Mix:
    """`head` includes the whole of `sample`. The held-out part is taken out of it again, so nothing leaks."""
    choices: dict[str, list[float]] = {
        "ease_l2": [max(usual.ease_l2 / 5, 1), usual.ease_l2 * 4],
        "half_life": [] if head.follows is None else [1.5, 15, 0],
        "follow_weight": [] if head.follows is None else [0, 0.3, 2.5],
        "knn_weight": [0, 1, 4],
        "popularity_bias": [-0.4, 0, 0.2],
        "quality_bias": [0, 0.5] if scale.explicit else [],
    }
    choices = {name: values for name, values in choices.items() if values and name not in fixed}
    holdout = Holdout.of(sample, UserTimeSplit(VALIDATION_SHARE, seed), sample.item_ids, seed)
    if not choices or np.count_nonzero(np.diff(holdout.indptr)) < FEWEST_USERS or head.size <= LIST_LENGTH:
        return usual
    trained = head.replacing(Histories.of(sample), holdout.known)
    return Mix(**climb(asdict(usual), choices, _Trial(trained, holdout, scale).score, MARGIN))


class _Trial:
    """Scores mixes within the head. Each part's scores are computed once, and a mix only adds them up."""

    def __init__(self, head: Head, holdout: Holdout, scale: Scale) -> None:
        self._head, self._holdout, self._scale = head, holdout, scale
        self._seen = as_matrix(holdout.known, np.ones(len(holdout.known.rating)), head.size).nonzero()
        self._follows, self._nearest = head.to_unit(head.next_items()), head.to_unit(head.nearest_items())
        self._ease: dict[float, np.ndarray] = {}
        self._parts: dict[tuple[float, float], list[np.ndarray]] = {}

    def score(self, point: Point) -> np.ndarray:
        mix, head = Mix(**point), self._head
        scores = mix.combine(*self._part_scores(mix.ease_l2, mix.half_life))
        scores *= mix.priors(head.counts, head.rating_sums, head.size, self._scale)
        scores[self._seen] = -np.inf
        best = np.argpartition(scores, -LIST_LENGTH, axis=1)[:, -LIST_LENGTH:]
        order = np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1)
        return ndcg(*self._holdout.hits(np.take_along_axis(best, order, axis=1), self._scale.good))

    def _part_scores(self, l2: float, half_life: float) -> list[np.ndarray]:
        if l2 not in self._ease:
            self._ease[l2] = self._head.to_unit(self._head.ease(l2))
        if (l2, half_life) not in self._parts:
            known = self._holdout.known
            weights = np.maximum(Taste(self._scale, half_life).weights(known), 0)
            votes = as_matrix(known, weights, self._head.size)
            self._parts = {
                (l2, half_life): [votes @ part for part in (self._ease[l2], self._follows, self._nearest)]
            }
        return self._parts[l2, half_life]
