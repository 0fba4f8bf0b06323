"""A tile: every pair between two blocks of items, or within one, computed once for both sides.

Items are numbered left block first, and a pair is always (x, y) with x before y. The left block's
popular items go through the panel loop and the rest through the scatter loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from recsys_spark.engine.compiled import kernel_in_place
from recsys_spark.similarity.kernels.csr import CsrMatrix
from recsys_spark.similarity.kernels.pairs import ItemStats, PairScorer
from recsys_spark.similarity.kernels.panel import Panel, panel_width
from recsys_spark.similarity.kernels.scatter import DENSE_SHARE, Scatter
from recsys_spark.similarity.kernels.top_k import TopK
from recsys_spark.similarity.measures.base import ScoreSettings

# Nanoseconds on one core. Only their ratios matter, and only for speed.
PER_PANEL_BYTE = 0.08
PER_SCORED_PAIR = 1.2
PER_PANEL_PAIR = 2.2  # there a pair's sums are also widened and cleared
PER_SCATTER_STEP = 2.6
SCATTER_ROUNDS = 8
RUN = 16


@dataclass(frozen=True)
class Tile:
    left: CsrMatrix  # items by users
    right: CsrMatrix  # the same object as `left` within one block
    n_users: int
    items: ItemStats
    pairs_with_all: np.ndarray  # items to pair even with those that they share no user with

    @property
    def right_offset(self) -> int:
        return 0 if self.right is self.left else self.left.n_rows

    def solve(self, scoring: ScoreSettings, top: TopK, part: int = 0, n_parts: int = 1) -> Iterator[float]:
        """Push one part of the tile's pairs into `top`. Yields the share that is done, as progress."""
        scorer = PairScorer.of(scoring, self.items, top)
        n_popular = self._choose_popular()
        panels = self._panel_steps(scorer, n_popular, part, n_parts)
        # Finding the best candidates early raises each list's threshold, and saves later pushes. Those of
        # a popular item are mostly in the first panel, and those of a rare item are mostly rare.
        steps = [*panels[:1], *self._scatter_steps(scorer, n_popular, part, n_parts), *panels[1:]]
        for done, step in enumerate(steps, 1):
            step()
            yield done / len(steps)

    def _panel_steps(
        self, scorer: PairScorer, n_popular: int, part: int, n_parts: int
    ) -> list[Callable[[], None]]:
        if not n_popular:
            return []
        panel = Panel(scorer, self.left, self.right, self.n_users)
        starts = np.arange(0, n_popular, panel.width)
        # Parts take turns back and forth, 0 1 1 0 0 1, because each panel costs less than the last.
        turns = np.arange(len(starts)) % (2 * n_parts)
        mine = starts[np.minimum(turns, 2 * n_parts - 1 - turns) == part].tolist()
        return [
            partial(panel.score_pairs, x, min(x + panel.width, n_popular), self.right_offset) for x in mine
        ]

    def _scatter_steps(
        self, scorer: PairScorer, n_popular: int, part: int, n_parts: int
    ) -> list[Callable[[], None]]:
        if n_popular == self.left.n_rows:
            return []
        scatter = Scatter(scorer, self.left, self.right, self.n_users, n_popular)
        ys = np.arange(max(0, n_popular + 1 - self.right_offset), self.right.n_rows)
        # In item order, scores often keep rising, and each would be pushed. Runs keep reads contiguous.
        runs = np.random.default_rng(0).permutation(self.right.n_rows // RUN + 1)[ys // RUN]
        mine = np.flatnonzero(runs % n_parts == part)
        rounds = np.array_split(ys[mine[np.argsort(runs[mine], kind="stable")]], SCATTER_ROUNDS)
        return [partial(scatter.score_pairs, some, self.right_offset, self.pairs_with_all) for some in rounds]

    def _choose_popular(self) -> int:
        """How many left items are cheaper in panels."""
        left, right, within = self.left, self.right, self.right is self.left
        steps = np.zeros(left.n_rows)
        _count_steps(left, right, within, np.zeros(self.n_users, np.int32), steps)
        after = np.arange(1, left.n_rows + 1) if within else np.zeros(left.n_rows, np.int64)
        n_pairs, n_ratings = right.n_rows - after, right.indptr[-1] - right.indptr[after]

        by_panel = PER_PANEL_BYTE * left.values.itemsize * n_ratings + PER_PANEL_PAIR * n_pairs
        by_scatter = PER_SCATTER_STEP * steps + PER_SCORED_PAIR * np.minimum(n_pairs, steps / DENSE_SHARE)
        extra_cost = np.concatenate([[0], np.cumsum(by_panel - by_scatter)])
        choices = np.append(np.arange(0, left.n_rows, panel_width(left.values.dtype)), left.n_rows)
        return int(choices[np.argmin(extra_cost[choices])])


@kernel_in_place
def _count_steps(
    left: CsrMatrix, right: CsrMatrix, within: bool, later: np.ndarray, steps: np.ndarray
) -> None:
    """For each left item, how many ratings its raters gave to the items that it is paired with."""
    if not within:
        for user in right.idx:
            later[user] += 1
    for item in range(len(steps) - 1, -1, -1):
        total = 0
        for user in left.idx[left.indptr[item] : left.indptr[item + 1]]:
            total += later[user]
            later[user] += within
        steps[item] = total
