"""What the algorithms share: each turns histories into votes, and the scorer does the rest."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from recsys_spark.recommend import ragged
from recsys_spark.recommend.histories import Histories
from recsys_spark.recommend.links import Links
from recsys_spark.recommend.scorer import Votes
from recsys_spark.recommend.taste import Taste

MOST_VOTES = 1000  # a user's latest ratings; older ones still keep their items off the list
OTHER_USERS = -1


class Ballot(NamedTuple):
    votes: Votes
    links: Links
    because: np.ndarray  # for each vote: the position of the rating behind it, or OTHER_USERS


@dataclass(frozen=True)
class Recommender(ABC):
    taste: Taste

    @abstractmethod
    def ballot(self, histories: Histories, n: int, allowed: np.ndarray) -> Ballot:
        """The evidence for these users' lists of n of the `allowed` items."""


@dataclass(frozen=True)
class ItemLinks(Recommender):
    """Each rated item votes for those it links to: blend, ease, item-knn and, with no links, popular."""

    links: Links
    settings: dict[str, float] = field(default_factory=dict)  # given or chosen, for `diff` to show

    def ballot(self, histories: Histories, n: int, allowed: np.ndarray) -> Ballot:
        voting = ragged.places(histories.indptr) < MOST_VOTES
        indptr = ragged.indptr_of(np.minimum(np.diff(histories.indptr), MOST_VOTES))
        votes = Votes(indptr, histories.item_idx[voting], self.taste.weights(histories)[voting])
        return Ballot(votes, self.links, np.flatnonzero(voting))
