"""The reverse of a personal list: the users for an item."""

import numpy as np

from recsys_spark.algorithms import kernels
from recsys_spark.algorithms.recommender import Recommender
from recsys_spark.algorithms.scorer import accumulators
from recsys_spark.matrix.histories import Histories
from recsys_spark.matrix.item_weights import LONGEST_ROW


class UserRanker:
    def __init__(self, recommender: Recommender, histories: Histories, n_items: int) -> None:
        history, item_weights, _ = recommender.scoring_input(histories, LONGEST_ROW, np.ones(n_items, bool))
        order = np.argsort(-np.diff(histories.indptr), kind="stable")
        self._inputs = history, item_weights, histories.indptr, histories.item_idx, order
        self._work, _ = accumulators(history, item_weights, n_items + 1)  # the extra item serves UNKNOWN

    def best_users(self, items: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        """For each of `items`, its top n rows of the histories and their scores; -inf past a list's end.

        Ties go to the users with the most ratings, who so fill the list of an item that nobody scores.
        """
        row_of_item = np.full(len(self._work.total), -1)
        row_of_item[items] = np.arange(len(items))
        users, scores = np.zeros((len(items), n), np.int32), np.full((len(items), n), -np.inf)
        kernels.rank_items(*self._inputs, row_of_item, self._work, users, scores)
        return users, scores
