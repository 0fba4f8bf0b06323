"""user-knn: a user's nearest neighbors vote for their favorites."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.recommend import ragged
from recsys_spark.recommend.histories import Histories
from recsys_spark.recommend.links import Links
from recsys_spark.recommend.recommender import OTHER_USERS, Ballot, Recommender
from recsys_spark.recommend.scorer import Votes
from recsys_spark.recommend.taste import Taste

NEIGHBORS = 50
FAVORITES = 100
MOST_USERS = 300_000  # every task holds all users' neighbors and favorites: up to 1.2 KB a user


def favorites_of(histories: Histories, taste: Taste) -> Links:
    """The items that each user liked most; of equals, the latest."""
    liking = taste.liking(histories)
    order = np.lexsort((-liking, ragged.owners(histories.indptr)))
    ranked = Links.of(histories.indptr, histories.item_idx[order], liking[order])
    return ranked.where(ranked.weight > 0).strongest(FAVORITES)


@dataclass(frozen=True)
class UserKnn(Recommender):
    user_ids: pa.Array
    neighbors: Links  # user -> users
    favorites: Links  # user -> items

    def ballot(self, histories: Histories, n: int, allowed: np.ndarray) -> Ballot:
        liking = self.taste.liking(histories)
        rows = pc.index_in(histories.user_ids, self.user_ids).to_pylist()
        voters, weights = [], []
        for row, start, stop in zip(rows, histories.indptr[:-1], histories.indptr[1:], strict=True):
            # The table links users who rated the same items, even if one of them disliked them all.
            if row is not None and (liking[start:stop] > 0).any():
                span = slice(*self.neighbors.indptr[row : row + 2])
                voter, weight = self.neighbors.target[span], self.neighbors.weight[span]
            else:
                voter, weight = self._nearest(
                    histories.item_idx[start:stop], liking[start:stop], len(allowed)
                )
            voters.append(voter)
            weights.append(weight)
        indptr = ragged.indptr_of([len(voter) for voter in voters])
        votes = Votes(indptr, np.concatenate(voters, dtype="i4"), np.concatenate(weights, dtype="f8"))
        return Ballot(votes, self.favorites, np.full(indptr[-1], OTHER_USERS))

    def _nearest(self, items: np.ndarray, liking: np.ndarray, n_items: int) -> tuple[np.ndarray, np.ndarray]:
        """For a visitor: the users whose favorites agree most, or clash most, with these ratings."""
        if not len(items):
            return items, liking
        indptr, favorite, weight = self.favorites
        wanted = np.bincount(items, liking, n_items)
        norms = np.sqrt(ragged.row_sums(indptr, weight**2) * (liking @ liking))
        cosine = ragged.row_sums(indptr, wanted[favorite] * weight) / np.maximum(norms, 1e-12)
        agreement = cosine if (liking > 0).any() else -cosine
        nearest = np.argsort(-agreement, kind="stable")[: min(NEIGHBORS, np.count_nonzero(agreement > 0))]
        return nearest, cosine[nearest]
