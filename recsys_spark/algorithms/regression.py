"""A ridge regression for each item on its best candidates, solved by tasks side by side.

EASE solves (G + λI) W = G for the whole Gram matrix G at once, in cubic time. Here each *target* item is
solved alone, on the few *source* items that are most often liked with it or shortly before it, and G is known
only from neighbor lists. Compare Steck, "Markov Random Fields for Collaborative Filtering" (2019).

Counts of pairs are divided by √(likes of one × likes of the other) throughout, so G holds cosines.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from recsys_spark.algorithms import regression_kernels as kernels
from recsys_spark.algorithms.likes import Sequences, liked_together
from recsys_spark.engine.exchange import Blocks
from recsys_spark.matrix import ragged
from recsys_spark.matrix.compact import concatenate
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.sample import sample_users
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.similarity.kernels.top_k import KeyedLists, neighbor_of, score_of

NEIGHBORS = 200
CANDIDATES, CANDIDATES_PER_LIKE = 200, 20  # whichever gives fewer
RIDGE = 1.5  # a source's penalty is RIDGE + `l2` / its likes

# The weight of a source that was liked d steps before the target, by half steps. Integers, so sums are exact.
WINDOW, FOLLOW_UNIT = 20, 100
NEARNESS = np.rint(FOLLOW_UNIT * (0.2 + 0.8 * 0.7 ** (np.arange(2 * WINDOW + 1) / 2 - 1))).astype(np.int64)

# Every task receives the sequences and the lists of the most rated items. These limits bound that.
MOST_TASKS = 16
MOST_SEQUENCED = 30_000_000  # ratings; past that, sequences come from a sample of the users
MOST_SHARED_LISTS = 50_000
SHARED_FROM = 5  # ratings; a rarer source has so large a penalty that its neighbors hardly matter

TARGETS_AT_A_TIME = 2000


class Cosines(NamedTuple):
    """Some items' neighbor lists, best first, in few bytes."""

    items: np.ndarray
    indptr: np.ndarray
    neighbor_idx: np.ndarray
    cosine: np.ndarray

    @staticmethod
    def of(lists: KeyedLists, items: range, rows: np.ndarray, n_items: int) -> Cosines:
        indptr, entries = ragged.take_rows(lists.indptr, rows)
        sort_keys = lists.sort_key[entries]
        neighbors = neighbor_of(sort_keys).astype(np.min_scalar_type(n_items))
        return Cosines(rows + items.start, indptr, neighbors, score_of(sort_keys).astype(np.float16))


@dataclass(frozen=True)
class _Plan:
    """Task i solves every n_tasks-th item from i on, so that each gets popular items and rare ones."""

    likes: np.ndarray
    l2: float
    follow_weight: float
    n_tasks: int
    n_shared: int

    @property
    def shared_key(self) -> int:
        return self.n_tasks

    @property
    def sequences_key(self) -> int:
        return self.n_tasks + 1

    def route(self, items: range, lists: KeyedLists) -> Blocks:
        rows, n_items = np.arange(len(items)), len(self.likes)
        for task in range(self.n_tasks):
            yield (
                task,
                Cosines.of(lists, items, rows[(task - items.start) % self.n_tasks :: self.n_tasks], n_items),
            )
        yield self.shared_key, Cosines.of(lists, items, rows[: max(0, self.n_shared - items.start)], n_items)

    def solve(self, index: int, blocks: Blocks) -> Blocks:
        received: dict[int, list] = {index: [], self.shared_key: [], self.sequences_key: []}
        for key, block in blocks:
            received[key].append(block)
        n_items = len(self.likes)
        own, shared = (_as_lists(received.pop(key), n_items) for key in (index, self.shared_key))
        targets = np.arange(index, n_items, self.n_tasks)
        sequences = _indexed(received.pop(self.sequences_key), targets, n_items)
        for weights in self._weights(targets, own, shared, sequences):
            yield index, weights

    def _weights(
        self,
        targets: np.ndarray,
        own: kernels.Lists,
        shared: kernels.Lists,
        sequences: kernels.IndexedSequences,
    ) -> Iterator[tuple[np.ndarray, csr_array]]:
        likes = self.likes
        follow_scale = np.sqrt(self.follow_weight / FOLLOW_UNIT / (likes + 1))
        diagonal = (1 + RIDGE + self.l2 / np.maximum(likes, 1)).astype(np.float32)
        n_wanted = np.minimum(np.ceil(CANDIDATES_PER_LIKE * likes), CANDIDATES).astype(np.int64)
        # A pair that is in neither item's list is taken to be as close as the lower of their last entries.
        is_full = np.diff(shared.indptr) == NEIGHBORS
        cut_offs = np.zeros(len(likes), np.float32)
        cut_offs[is_full] = shared.value[shared.indptr[1:][is_full] - 1]
        for start in range(0, len(targets), TARGETS_AT_A_TIME):
            some = targets[start : start + TARGETS_AT_A_TIME]
            chosen = kernels.choose_sources(some, n_wanted, own, sequences, NEARNESS, follow_scale)
            weights = kernels.solve_ridge(chosen, shared, cut_offs, diagonal)
            arrays = weights, chosen.item_idx.view(np.int32), chosen.indptr.astype(np.int32)
            yield some, csr_array(arrays, (len(some), len(likes)))


def regress(
    packed: PackedRatings, likes: np.ndarray, user_power: float, l2: float, follow_weight: float
) -> csr_array:
    """The weights as [source, target], on the driver."""
    exchange, scale, n_items = packed.exchange, packed.scale, len(likes)
    n_shared = min(int(np.count_nonzero(packed.item_counts >= SHARED_FROM)), MOST_SHARED_LISTS)
    plan = _Plan(likes, l2, follow_weight, min(exchange.cores, MOST_TASKS, n_items), n_shared)
    share = MOST_SEQUENCED / packed.n_ratings

    def in_order(_: int, users: UserSlice) -> Blocks:
        yield 0, Sequences.of(sample_users(users, share), scale)

    lists = liked_together(packed, NEIGHBORS, user_power)
    inputs = lists.map("Merging lists", plan.route)
    stages = [lists.candidates, inputs]
    if follow_weight:
        stages.append(packed.run("Ordering likes", in_order))
        inputs = inputs.union(stages[-1], plan.sequences_key)
    keys = [[task, plan.shared_key, plan.sequences_key] for task in range(plan.n_tasks)]
    solved = exchange.run("Fitting item weights", inputs.shuffled(keys), plan.solve)
    parts = list(solved.collect(n_bytes=int(8 * np.minimum(CANDIDATES_PER_LIKE * likes, CANDIDATES).sum())))
    for stage in (*stages, solved):
        stage.release()
    if not parts:
        return csr_array((n_items, n_items), dtype=np.float32)
    targets = np.concatenate([some for some, _ in parts])
    by_target = vstack([parts.pop(0)[1] for _ in range(len(parts))], format="csr")
    return by_target[np.argsort(targets)].T.tocsr()


def _as_lists(parts: list[Cosines], n_items: int) -> kernels.Lists:
    """The parts come in the order of their items."""
    lengths = np.zeros(n_items, np.int64)
    for part in parts:
        lengths[part.items] = np.diff(part.indptr)
    neighbors = np.concatenate([np.empty(0, np.uint32), *(part.neighbor_idx for part in parts)])
    cosines = np.concatenate([np.empty(0, np.float32), *(part.cosine for part in parts)])
    return kernels.Lists(ragged.indptr_of(lengths), neighbors, cosines)


def _indexed(parts: list[Sequences], targets: np.ndarray, n_items: int) -> kernels.IndexedSequences:
    items = concatenate([part.item_idx for part in parts]) if parts else np.empty(0, np.int32)
    gaps = np.concatenate([np.empty(0, np.uint8), *(part.gap for part in parts)])
    is_target = np.zeros(n_items, bool)
    is_target[targets] = True
    items = items.view(np.uint32)
    return kernels.IndexedSequences(items, gaps, *kernels.positions_by_item(items, is_target))
