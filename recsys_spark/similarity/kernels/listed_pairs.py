"""Sums for a given list of pairs, where the self-join computes them for every pair."""

from __future__ import annotations

import numpy as np

from recsys_spark.engine.compiled import kernel_in_place
from recsys_spark.similarity.kernels.csr import CsrMatrix
from recsys_spark.similarity.kernels.intrinsics import prefetch

AHEAD = 8


def pair_sums(matrix: CsrMatrix, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of rows: their shared columns, and their dot product.

    It is fast where equal `xs` are adjacent, and `ys` are the shorter rows.
    """
    dense = np.zeros(int(matrix.idx.max(initial=0)) + 1, matrix.values.dtype)
    support, products = np.zeros(len(xs), np.int32), np.zeros(len(xs), np.float32)
    _add_sums(matrix, xs.astype(np.uint32), ys.astype(np.uint32), dense, support, products)
    return support, products


@kernel_in_place
def _add_sums(
    matrix: CsrMatrix,
    xs: np.ndarray,
    ys: np.ndarray,
    dense: np.ndarray,
    support: np.ndarray,
    products: np.ndarray,
) -> None:
    indptr, idx, values = matrix
    for pair in range(len(xs)):
        x, y = xs[pair], ys[pair]
        soon = indptr[ys[min(pair + AHEAD, len(ys) - 1)]]
        prefetch(idx, soon)
        prefetch(values, soon)
        if pair == 0 or xs[pair - 1] != x:
            for entry in range(indptr[x], indptr[x + 1]):
                dense[idx[entry]] = values[entry]
        shared, product = 0, 0 * values.dtype.type(0)
        for entry in range(np.uint64(indptr[y]), np.uint64(indptr[y + 1])):
            shared += dense[idx[entry]] != 0
            product += 1 * dense[idx[entry]] * values[entry]
        support[pair], products[pair] = shared, product
        if pair == len(xs) - 1 or xs[pair + 1] != x:
            for entry in range(indptr[x], indptr[x + 1]):
                dense[idx[entry]] = 0
