"""Our kernel with no Spark around it, given the matrix that similaripy is given, on the same cores."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.sparse import csr_matrix

from recsys_spark.similarity.best import Best, Lists, offer_all
from recsys_spark.similarity.measures import MEASURES, Scoring
from recsys_spark.similarity.pairs import Items
from recsys_spark.similarity.sparse import Sparse
from recsys_spark.similarity.tile import Tile


def top_k(half_stars: csr_matrix, measure_name: str, k: int, cores: int) -> Lists:
    """Ranked lists, with support. The matrix is items by users, with the most rated item first."""
    measure, (n_items, n_users) = MEASURES[measure_name], half_stars.shape
    values = np.multiply(half_stars.data, 2, out=np.empty(half_stars.nnz, np.uint8), casting="unsafe")
    block = Sparse(half_stars.indptr.astype(np.int64), half_stars.indices.view(np.uint32), values)
    totals = measure.total(np.diff(block.indptr).astype(float), block.row_squares())
    items = Items(np.arange(n_items), totals, np.ones(n_items))
    tile = Tile(block, block, n_users, items, np.zeros(n_items, bool))
    scoring = Scoring(measure.formula, measure.n_sums, 0.0, 1.0, float(n_users), 0.5)

    def solve(part: int) -> Best:
        best = Best.empty(n_items, k)
        for _ in tile.solve(scoring, best, part, cores):
            pass
        return best

    def merge(share: np.ndarray) -> Lists:
        for other in others:
            lists = other.cut(share[0], share[-1] + 1)
            offer_all(merged, lists.owners + np.int32(share[0]), lists.standing, lists.support)
        return merged.ranked(share)

    with ThreadPoolExecutor(cores) as pool:
        merged, *others = pool.map(solve, range(cores))
        pieces = list(pool.map(merge, np.array_split(np.arange(n_items), 8 * cores)))
    indptr = np.cumsum(np.concatenate([[0], *(np.diff(piece.indptr) for piece in pieces)]))
    return Lists(indptr, *(np.concatenate([piece[field] for piece in pieces]) for field in (1, 2)))
