"""Ranking with ALS item factors. Every user is folded in, so new ratings need no refit.

After Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets" (2008). So are
the reasons: a folded-in score is a sum with one term for each rated item.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recsys_spark.recommend import ragged
from recsys_spark.recommend.histories import Histories
from recsys_spark.recommend.links import Links
from recsys_spark.recommend.recommender import Ballot, Recommender
from recsys_spark.recommend.scorer import DISLIKE_REACH, Votes

CANDIDATES = 20_000  # the most rated; scoring every item for every user would be a cross join


@dataclass(frozen=True)
class Als(Recommender):
    factors: np.ndarray  # float32[n_items, rank]; zeros for an item that nobody liked
    l2: float
    confidence: float

    def ballot(self, histories: Histories, n: int, allowed: np.ndarray) -> Ballot:
        """One vote for each item worth listing or avoiding, through a link from that item to itself."""
        candidates = np.flatnonzero(allowed)[:CANDIDATES]
        pool, weights = self.factors[candidates], self.taste.weights(histories)
        items, scores, because = [], [], []
        for start, stop in zip(histories.indptr[:-1], histories.indptr[1:], strict=True):
            rated = histories.item_idx[start:stop]
            terms = self._fold_in(rated, weights[start:stop])
            score = pool @ terms.sum(axis=0).astype(np.float32)
            likes_something = (weights[start:stop] > 0).any()
            chosen = _largest(score, n + len(rated)) if likes_something else _largest(-score, DISLIKE_REACH)
            chosen = chosen[~np.isin(candidates[chosen], rated)][: n if likes_something else None]
            gains = np.where(weights[start:stop] > 0, pool[chosen] @ terms.T, -np.inf)
            items.append(candidates[chosen])
            scores.append(score[chosen])
            because.append(start + gains.argmax(axis=1) if len(chosen) else chosen)
        indptr = ragged.indptr_of([len(chosen) for chosen in items])
        votes = Votes(indptr, np.concatenate(items, dtype="i4"), np.concatenate(scores, dtype="f8"))
        return Ballot(votes, self._to_itself, np.concatenate(because))

    def _fold_in(self, rated: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A row for each rating; the rows add up to the user's factors."""
        own = self.factors[rated].astype(np.float64)
        ridge = self.l2 * max(len(rated), 1) * np.eye(len(self._gram))  # Spark scales it by the count too
        normal = self._gram + self.confidence * own.T @ own + ridge
        return (1 + self.confidence) * weights[:, None] * (own @ np.linalg.inv(normal))

    @cached_property
    def _gram(self) -> np.ndarray:
        factors = self.factors.astype(np.float64)
        return factors.T @ factors

    @cached_property
    def _to_itself(self) -> Links:
        n_items = len(self.factors)
        return Links.of(np.arange(n_items + 1), np.arange(n_items), np.ones(n_items))


def _largest(scores: np.ndarray, k: int) -> np.ndarray:
    """The positions of up to k positive scores, largest first."""
    positive = np.flatnonzero(scores > 0)
    if len(positive) > k:
        positive = np.sort(positive[np.argpartition(scores[positive], -k)[-k:]])
    return positive[np.argsort(-scores[positive], kind="stable")]
