"""Our kernel with no Spark around it, given the matrix that similaripy is given, on the same cores."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.sparse import csr_matrix

from recsys_spark.similarity.kernels.csr import CsrMatrix
from recsys_spark.similarity.kernels.pairs import ItemStats
from recsys_spark.similarity.kernels.score import FORMULAS, MEASURES
from recsys_spark.similarity.kernels.tile import Tile
from recsys_spark.similarity.kernels.top_k import KeyedLists, TopK, push_all
from recsys_spark.similarity.measures.base import ScoreSettings


def top_k(half_stars: csr_matrix, measure_name: str, k: int, cores: int) -> KeyedLists:
    """Ranked lists, with support. The matrix is items by users, with the most rated item first."""
    measure, (n_items, n_users) = MEASURES[measure_name], half_stars.shape
    values = np.multiply(half_stars.data, 2, out=np.empty(half_stars.nnz, np.uint8), casting="unsafe")
    block = CsrMatrix(half_stars.indptr.astype(np.int64), half_stars.indices.view(np.uint32), values)
    totals = measure.total(np.diff(block.indptr).astype(float), block.row_squares())
    items = ItemStats(np.arange(n_items), totals, np.ones(n_items))
    tile = Tile(block, block, n_users, items, np.zeros(n_items, bool))
    scoring = ScoreSettings(FORMULAS.index(measure.formula), measure.n_sums, 0.0, 1.0, float(n_users), 0.5)

    def solve(part: int) -> TopK:
        top = TopK.empty(n_items, k)
        for _ in tile.solve(scoring, top, part, cores):
            pass
        return top

    def merge(share: np.ndarray) -> KeyedLists:
        for other in others:
            lists = other.cut(share[0], share[-1] + 1)
            push_all(merged, lists.owners + np.int32(share[0]), lists.sort_key, lists.support)
        return merged.ranked(share)

    with ThreadPoolExecutor(cores) as pool:
        merged, *others = pool.map(solve, range(cores))
        pieces = list(pool.map(merge, np.array_split(np.arange(n_items), 8 * cores)))
    indptr = np.cumsum(np.concatenate([[0], *(np.diff(piece.indptr) for piece in pieces)]))
    return KeyedLists(indptr, *(np.concatenate([piece[field] for piece in pieces]) for field in (1, 2)))
