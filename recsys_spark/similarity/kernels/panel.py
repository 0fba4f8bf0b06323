"""The inner loop for popular items.

Some items x are laid out as a dense panel, with a row for each user. The sums of another item y with
all of them are then the panel's rows of y's raters, added up: contiguous work, which vectorizes.

              x1 x2 x3                 y: ann 2, cy 1
        ann    5  .  3
        bo     .  4  .                 Σxy = 2·(5, 0, 3) + 1·(1, 2, 0)
        cy     1  2  .

Small integers are added in 16 bits, sixteen lanes to an instruction, and moved to float64 before
they can overflow. So the sums are exact. Other values are added in float64 throughout.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from recsys_spark.engine.compiled import kernel_in_place, kernel_inline
from recsys_spark.similarity.kernels.csr import CsrMatrix
from recsys_spark.similarity.kernels.intrinsics import prefetch, rated
from recsys_spark.similarity.kernels.pairs import BATCH, PairScorer, score_range
from recsys_spark.similarity.measures.base import SUPPORT, XX, XY, YY, X, Y

PANEL_BYTES = 48 * 2**20
PARTIAL_SUMS_BYTES = 64 * 2**20
CACHE_LINE = 64
ROWS_AHEAD = 24


def panel_width(dtype: np.dtype) -> int:
    return BATCH if dtype == np.uint8 else 64


class Panel:
    """The buffers of a panel. It covers one span of users at a time, so that it fits the CPU's cache."""

    def __init__(self, scorer: PairScorer, left: CsrMatrix, right: CsrMatrix, n_users: int) -> None:
        self.scorer, self.left, self.right, self.n_users = scorer, left, right, n_users
        dtype, n_sums = left.values.dtype, scorer.scoring.n_sums
        self.width = min(panel_width(dtype), -(-left.n_rows // 64) * 64)
        n_spans = -(-n_users * self.width * dtype.itemsize // PANEL_BYTES)
        self.span = -(-n_users // n_spans)
        self.cells = _aligned_zeros((self.span, self.width), dtype)

        is_integer = dtype == np.uint8
        self.running = _aligned_zeros((n_sums, self.width), np.dtype(np.uint16 if is_integer else np.float64))
        largest = int(max(left.values.max(initial=1), right.values.max(initial=1))) if is_integer else 0
        self.safe_rows = (2**16 - 1) // largest**2 // 4 * 4 if is_integer else n_users

        # With several spans, partial sums are kept from one to the next, so items are taken in batches.
        self.batch = right.n_rows if n_spans == 1 else max(1, PARTIAL_SUMS_BYTES // (8 * self.running.size))
        self.sums = np.zeros((1 if n_spans == 1 else min(self.batch, right.n_rows), n_sums, self.width))

    def score_pairs(self, first_x: int, end_x: int, right_offset: int) -> None:
        """Pair left items in a range with the right items after them. Those start at `right_offset`."""
        for first_y in range(max(0, first_x + 1 - right_offset), self.right.n_rows, self.batch):
            ys = first_y, min(first_y + self.batch, self.right.n_rows), right_offset
            for first_user in range(0, self.n_users, self.span):
                last_span = first_user + self.span >= self.n_users
                buffers = self.cells, self.running, self.sums, self.safe_rows
                _lay_out(self.left, first_x, end_x, first_user, self.cells, 1)
                _sweep(self.scorer, self.right, (first_x, end_x), ys, first_user, last_span, *buffers)
                _lay_out(self.left, first_x, end_x, first_user, self.cells, 0)


def _aligned_zeros(shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    """Starting on a cache line, so that a row covers no more lines than it must."""
    n_bytes = shape[0] * shape[1] * dtype.itemsize
    memory = np.zeros(n_bytes + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + n_bytes].view(dtype).reshape(shape)


@kernel_in_place
def _within(matrix: CsrMatrix, item: int, first_user: int, n_users: int) -> tuple[int, int]:
    """The range of an item's entries whose users are in a span."""
    start = _seek(matrix.idx, matrix.indptr[item], matrix.indptr[item + 1], first_user)
    return start, _seek(matrix.idx, start, matrix.indptr[item + 1], first_user + n_users)


@kernel_in_place
def _seek(users: np.ndarray, low: int, high: int, user: int) -> int:
    if low == high or users[low] >= user:
        return low
    if users[high - 1] < user:
        return high
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if users[middle] < user else (low, middle)
    return low


@kernel_in_place
def _lay_out(
    left: CsrMatrix, first_x: int, end_x: int, first_user: int, cells: np.ndarray, factor: int
) -> None:
    """Write the items' values into the panel, or with a factor of 0 take them out again."""
    if not factor and 16 * (left.indptr[end_x] - left.indptr[first_x]) > cells.size:
        cells[:] = 0
        return
    for x in range(first_x, end_x):
        first, end = _within(left, x, first_user, len(cells))
        for entry in range(first, end):
            cells[left.idx[entry] - first_user, x - first_x] = left.values[entry] * factor


@kernel_in_place
def _add_rows(
    cells: np.ndarray, first_user: int, right: CsrMatrix, start: int, end: int, running: np.ndarray
) -> None:
    """Four rows at a time, so that a running sum is loaded and stored once for all of them."""
    users, ys, width = right.idx, right.values, cells.shape[1]
    per_line = CACHE_LINE // cells.itemsize
    lane = running.dtype.type  # Numba widens every result to 64 bits unless it is cast back
    for i in range(start, end, 4):
        for soon in users[i + ROWS_AHEAD : i + ROWS_AHEAD + 4]:
            x = 0
            while x < width:
                prefetch(cells, (soon - first_user) * width + x)
                x += per_line

        # Past the end, a row repeats with a weight of 0.
        j, k, m = min(i + 1, end - 1), min(i + 2, end - 1), min(i + 3, end - 1)
        wa, wb, wc, wd = lane(ys[i] != 0), lane(j > i), lane(k > j), lane(m > k)
        ya, yb, yc, yd = lane(ys[i]), lane(ys[j] * wb), lane(ys[k] * wc), lane(ys[m] * wd)
        a, b = cells[users[i] - first_user], cells[users[j] - first_user]
        c, d = cells[users[k] - first_user], cells[users[m] - first_user]

        support, xy = running[SUPPORT], running[XY]
        for x in range(len(a)):
            xa, xb, xc, xd = lane(a[x]), lane(b[x]), lane(c[x]), lane(d[x])
            support[x] += _sum(lane, rated(xa, wa), rated(xb, wb), rated(xc, wc), rated(xd, wd))
            xy[x] += _sum(lane, xa * ya, xb * yb, xc * yc, xd * yd)
        if len(running) > X:
            sum_x, sum_xx, sum_y, sum_yy = running[X], running[XX], running[Y], running[YY]
            for x in range(len(a)):
                xa, xb, xc, xd = lane(a[x]), lane(b[x] * wb), lane(c[x] * wc), lane(d[x] * wd)
                sum_x[x] += _sum(lane, xa, xb, xc, xd)
                sum_xx[x] += _sum(lane, xa * xa, xb * xb, xc * xc, xd * xd)
                ra, rb, rc, rd = rated(xa, wa), rated(xb, wb), rated(xc, wc), rated(xd, wd)
                va, vb, vc, vd = lane(ra * ya), lane(rb * yb), lane(rc * yc), lane(rd * yd)
                sum_y[x] += _sum(lane, va, vb, vc, vd)
                sum_yy[x] += _sum(lane, va * va, vb * vb, vc * vc, vd * vd)


@kernel_inline
def _sum(lane: Any, a: float, b: float, c: float, d: float) -> float:
    return lane(lane(lane(a) + lane(b)) + lane(lane(c) + lane(d)))


@kernel_in_place
def _sweep(
    scorer: PairScorer,
    right: CsrMatrix,
    xs: tuple[int, int],
    ys: tuple[int, int, int],
    first_user: int,
    last_span: bool,
    cells: np.ndarray,
    running: np.ndarray,
    partial_sums: np.ndarray,
    safe_rows: int,
) -> None:
    (first_x, end_x), (first_y, end_y, right_offset) = xs, ys
    for item in range(first_y, end_y):
        sums = partial_sums[(item - first_y) % len(partial_sums)]
        first, end = _within(right, item, first_user, len(cells))
        for start in range(first, end, safe_rows):
            _add_rows(cells, first_user, right, start, min(start + safe_rows, end), running)
            for row in range(len(running)):
                for x in range(running.shape[1]):
                    sums[row, x] += running[row, x]
                    running[row, x] = 0
        if last_span:
            y = right_offset + item
            score_range(scorer, sums, first_x, min(end_x, y) - first_x, y)
            sums[:] = 0
