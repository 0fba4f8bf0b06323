"""The default engine: the self-join block by block, inside tasks, so that pairs never become rows."""

from __future__ import annotations

import math
from itertools import combinations_with_replacement, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from recsys_spark.engine.exchange import PROGRESS, Blocks, StageOutput
from recsys_spark.similarity.kernels.csr import CsrMatrix
from recsys_spark.similarity.kernels.tile import PER_PANEL_BYTE, PER_SCATTER_STEP, PER_SCORED_PAIR, Tile
from recsys_spark.similarity.kernels.top_k import TopK
from recsys_spark.similarity.lists import ItemRanges
from recsys_spark.similarity.similarity_input import SimilarityInput

# A tile holds two blocks. The rest is for the interpreter, the panel and the arrays on their way in and out.
BLOCK_SHARE_OF_MEMORY = 0.28
LEAST_TASK_NANOSECONDS = 2e8


class TileTask(NamedTuple):
    """One task: a share of the tile of two blocks."""

    left: int
    right: int
    turn: int
    of: int


def blocked_join(join_input: SimilarityInput, ranges: ItemRanges) -> StageOutput:
    """Partial lists, keyed by range of items. Merging those under a key gives that range's lists."""
    bounds = _block_bounds(join_input)
    blocks, tasks = join_input.cut_into_blocks(bounds), _plan(join_input, bounds)
    terms, counts, dtype = join_input.item_terms, join_input.counts, join_input.weighting.dtype
    n_users = join_input.packed.n_users

    def task(index: int, received: Blocks) -> Blocks:
        share, spans, sides = tasks[index], [], []
        for block, of_block in groupby(received, itemgetter(0)):
            spans.append(range(bounds[block], bounds[block + 1]))
            sides.append(CsrMatrix.side_by_side(map(itemgetter(1), of_block), counts[spans[-1]], dtype))
        in_tile = np.concatenate([np.arange(side.start, side.stop) for side in spans])
        squares = np.concatenate([side.row_squares() for side in sides])
        pairs_with_all = terms.pairs_with_all(
            in_tile, squares, any(side.values.min(initial=1) < 0 for side in sides)
        )
        tile = Tile(sides[0], sides[-1], n_users, terms.of(in_tile, squares), pairs_with_all)
        top = TopK.empty(len(in_tile), terms.k)
        for done in tile.solve(terms.scoring, top, share.turn, share.of):
            yield PROGRESS, done
        yield from ranges.split(top, spans[0], 0)
        if len(spans) > 1:
            yield from ranges.split(top, spans[1], len(spans[0]))

    keys = [sorted({share.left, share.right}) for share in tasks]
    lists = join_input.packed.exchange.run("Comparing pairs", blocks.shuffled(keys), task)
    blocks.release()
    return lists


def _block_bounds(join_input: SimilarityInput) -> list[int]:
    """As few blocks as fit, of about equal size. The scatter loop copies the left block, hence the 1.5."""
    per_rating = 1.5 * (4 + join_input.weighting.dtype.itemsize)
    per_item = 12 * TopK.capacity(join_input.k) + 8 * join_input.scoring.n_sums + 100
    size = np.cumsum(per_rating * join_input.counts + per_item)
    n_blocks = math.ceil(size[-1] / (BLOCK_SHARE_OF_MEMORY * join_input.packed.exchange.task_memory))
    cuts = np.searchsorted(size, np.linspace(0, size[-1], n_blocks + 1)[1:-1], side="right")
    return np.unique([0, *cuts, join_input.n_items]).tolist()


def _plan(join_input: SimilarityInput, bounds: list[int]) -> list[TileTask]:
    """Share out the tiles so that the cores finish together: by a rough cost, the longest first."""
    n_items, n_ratings = np.diff(bounds), np.add.reduceat(join_input.counts, bounds[:-1]).astype(float)
    shares = n_ratings / join_input.packed.n_ratings

    def cost(left: int, right: int) -> float:
        per_left_item = PER_PANEL_BYTE * join_input.weighting.dtype.itemsize * n_ratings[right]
        by_panel = n_items[left] * (per_left_item + PER_SCORED_PAIR * n_items[right])
        by_scatter = 2 * PER_SCATTER_STEP * join_input.packed.pair_work * shares[left] * shares[right]
        return min(by_panel, by_scatter) / (2 if left == right else 1)

    costs = {tile: cost(*tile) for tile in combinations_with_replacement(range(len(n_items)), 2)}
    exchange = join_input.packed.exchange
    per_task = sum(costs.values()) / (exchange.cores * (1 if len(costs) == 1 else 2))

    def least_task(tile: tuple[int, int]) -> float:
        """Every task of a tile receives all of it, and must have at least as much to compute."""
        n_bytes = (4 + join_input.weighting.dtype.itemsize) * n_ratings[list(set(tile))].sum()
        return max(LEAST_TASK_NANOSECONDS, exchange.nanoseconds_per_byte * n_bytes)

    n_parts = {tile: max(1, round(cost / max(per_task, least_task(tile)))) for tile, cost in costs.items()}
    longest_first = sorted(costs, key=lambda tile: -costs[tile] / n_parts[tile])
    return [TileTask(*tile, index, n_parts[tile]) for tile in longest_first for index in range(n_parts[tile])]
