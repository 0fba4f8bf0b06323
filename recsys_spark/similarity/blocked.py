"""The default engine: the self-join block by block, inside tasks, so that pairs never become rows."""

from __future__ import annotations

import math
from itertools import combinations_with_replacement, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from recsys_spark.engine.exchange import PROGRESS, Blocks, StageOutput
from recsys_spark.similarity.best import Best
from recsys_spark.similarity.lists import Pages
from recsys_spark.similarity.similarity_input import SimilarityInput
from recsys_spark.similarity.sparse import Sparse
from recsys_spark.similarity.tile import PER_PANEL_BYTE, PER_SCATTER_STEP, PER_SCORED_PAIR, Tile

# A tile holds two blocks. The rest is for the interpreter, the panel and the arrays on their way in and out.
BLOCK_SHARE_OF_MEMORY = 0.28
LEAST_TASK_NANOSECONDS = 2e8


class Part(NamedTuple):
    """One task: a share of the tile of two blocks."""

    left: int
    right: int
    turn: int
    of: int


def blocked_join(problem: SimilarityInput, pages: Pages) -> StageOutput:
    """Partial lists, by page. Merging those under a key gives that page's lists."""
    bounds = _block_bounds(problem)
    blocks, parts = problem.cut_into_blocks(bounds), _plan(problem, bounds)
    terms, counts, dtype = problem.item_terms, problem.counts, problem.valuer.dtype
    n_users = problem.packed.n_users

    def task(index: int, received: Blocks) -> Blocks:
        part, ranges, sides = parts[index], [], []
        for block, of_block in groupby(received, itemgetter(0)):
            ranges.append(range(bounds[block], bounds[block + 1]))
            sides.append(Sparse.side_by_side(map(itemgetter(1), of_block), counts[ranges[-1]], dtype))
        in_tile = np.concatenate([np.arange(side.start, side.stop) for side in ranges])
        squares = np.concatenate([side.row_squares() for side in sides])
        meets_all = terms.meets_all(in_tile, squares, any(side.values.min(initial=1) < 0 for side in sides))
        tile = Tile(sides[0], sides[-1], n_users, terms.of(in_tile, squares), meets_all)
        best = Best.empty(len(in_tile), terms.k)
        for done in tile.solve(terms.scoring, best, part.turn, part.of):
            yield PROGRESS, done
        yield from pages.split(best, ranges[0], 0)
        if len(ranges) > 1:
            yield from pages.split(best, ranges[1], len(ranges[0]))

    keys = [sorted({part.left, part.right}) for part in parts]
    lists = problem.packed.exchange.run("Comparing pairs", blocks.shuffled(keys), task)
    blocks.release()
    return lists


def _block_bounds(problem: SimilarityInput) -> list[int]:
    """As few blocks as fit, of about equal size. The scatter loop copies the left block, hence the 1.5."""
    per_rating = 1.5 * (4 + problem.valuer.dtype.itemsize)
    per_item = 12 * Best.room(problem.k) + 8 * problem.scoring.n_sums + 100
    size = np.cumsum(per_rating * problem.counts + per_item)
    n_blocks = math.ceil(size[-1] / (BLOCK_SHARE_OF_MEMORY * problem.packed.exchange.task_memory))
    cuts = np.searchsorted(size, np.linspace(0, size[-1], n_blocks + 1)[1:-1], side="right")
    return np.unique([0, *cuts, problem.n_items]).tolist()


def _plan(problem: SimilarityInput, bounds: list[int]) -> list[Part]:
    """Share out the tiles so that the cores finish together: by a rough cost, the longest first."""
    n_items, n_ratings = np.diff(bounds), np.add.reduceat(problem.counts, bounds[:-1]).astype(float)
    shares = n_ratings / problem.packed.n_ratings

    def cost(left: int, right: int) -> float:
        per_left_item = PER_PANEL_BYTE * problem.valuer.dtype.itemsize * n_ratings[right]
        by_panel = n_items[left] * (per_left_item + PER_SCORED_PAIR * n_items[right])
        by_scatter = 2 * PER_SCATTER_STEP * problem.packed.pair_work * shares[left] * shares[right]
        return min(by_panel, by_scatter) / (2 if left == right else 1)

    costs = {tile: cost(*tile) for tile in combinations_with_replacement(range(len(n_items)), 2)}
    exchange = problem.packed.exchange
    per_task = sum(costs.values()) / (exchange.cores * (1 if len(costs) == 1 else 2))

    def least_task(tile: tuple[int, int]) -> float:
        """Every task of a tile receives all of it, and must have at least as much to compute."""
        n_bytes = (4 + problem.valuer.dtype.itemsize) * n_ratings[list(set(tile))].sum()
        return max(LEAST_TASK_NANOSECONDS, exchange.nanoseconds_per_byte * n_bytes)

    n_parts = {tile: max(1, round(cost / max(per_task, least_task(tile)))) for tile, cost in costs.items()}
    longest_first = sorted(costs, key=lambda tile: -costs[tile] / n_parts[tile])
    return [Part(*tile, index, n_parts[tile]) for tile in longest_first for index in range(n_parts[tile])]
