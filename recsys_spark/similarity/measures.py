"""Each measure is one formula over a pair's sums and one total for each of the two items.

The engines differ only in how they get the sums. To add a measure, write its formula, and give it a
line in `MEASURES` and in `score_pairs`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from recsys_spark.engine.compiled import kernel_in_place, kernel_inline
from recsys_spark.settings.similarity import NeighborSettings

# The rows of a `sums` array, which has a column for each pair. Only Pearson needs the last four.
SUPPORT, XY, X, Y, XX, YY = range(6)
COSINE, PEARSON, EUCLIDEAN, JACCARD, LIFT, LLR, PRODUCT = range(7)

ROUNDING = 4e-16  # relative error that one float64 operation can add, with a margin


class Scoring(NamedTuple):
    """What a kernel needs to know of the settings."""

    formula: int
    n_sums: int
    shrinkage: float
    min_support: float
    n_users: float
    unit: float  # the rating that a value of 1 stands for


@kernel_inline
def cosine(sums: np.ndarray, pair: int, inverse_norm_x: float, inverse_norm_y: float, _: Scoring) -> float:
    return sums[XY, pair] * (inverse_norm_x * inverse_norm_y)


@kernel_inline
def pearson(sums: np.ndarray, pair: int, _x: float, _y: float, _: Scoring) -> float:
    n, x, y = sums[SUPPORT, pair], sums[X, pair], sums[Y, pair]
    xx, yy = n * sums[XX, pair], n * sums[YY, pair]
    spread_x, spread_y = xx - x * x, yy - y * y
    # A constant side, such as 3.3, 3.3, 3.3, leaves rounding error rather than 0.
    noise = ROUNDING * (n + 8)
    both_vary = (spread_x > noise * xx) & (spread_y > noise * yy)
    correlation = (n * sums[XY, pair] - x * y) / np.sqrt(spread_x * spread_y)
    return correlation if both_vary else 0.0


@kernel_inline
def euclidean(sums: np.ndarray, pair: int, squares_x: float, squares_y: float, scoring: Scoring) -> float:
    squares = squares_x + squares_y
    gap = squares - 2 * sums[XY, pair]
    differ = gap > 32 * ROUNDING * squares  # the root would magnify the rounding error of twins
    return 1 / (1 + scoring.unit * np.sqrt(gap if differ else 0.0))


@kernel_inline
def jaccard(sums: np.ndarray, pair: int, count_x: float, count_y: float, _: Scoring) -> float:
    return sums[SUPPORT, pair] / (count_x + count_y - sums[SUPPORT, pair])


@kernel_inline
def lift(sums: np.ndarray, pair: int, count_x: float, count_y: float, scoring: Scoring) -> float:
    return sums[SUPPORT, pair] * scoring.n_users / (count_x * count_y)


@kernel_in_place
def _surprise(observed: float, expected: float) -> float:
    return observed * np.log1p((observed - expected) / expected) if observed > 0 else 0.0


@kernel_inline
def llr(sums: np.ndarray, pair: int, count_x: float, count_y: float, scoring: Scoring) -> float:
    """Dunning's G² (1993) of the table of users who rated both, one, the other and neither."""
    both, users = sums[SUPPORT, pair], scoring.n_users
    g2 = 0.0
    if both * users > count_x * count_y:
        not_x, not_y = users - count_x, users - count_y
        g2 += _surprise(both, count_x * count_y / users)
        g2 += _surprise(users - count_x - count_y + both, not_x * not_y / users)
        only_x = _surprise(count_x - both, count_x * not_y / users)
        g2 += only_x + _surprise(count_y - both, not_x * count_y / users)
    return 2 * g2


@kernel_inline
def product(sums: np.ndarray, pair: int, _x: float, _y: float, _: Scoring) -> float:
    return sums[XY, pair]


@dataclass(frozen=True)
class Measure:
    """Formulas are symmetric. A measure that is not has an `appeal`: a factor on an item as the neighbor."""

    formula: int
    values: Literal["ratings", "ones", "centered on item", "centered on user", "walk"]
    total: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda counts, squares: counts
    appeal: Callable[[np.ndarray, NeighborSettings], np.ndarray] = lambda counts, _: np.ones(len(counts))
    n_sums: int = 2


def _inverse_norms(_counts: np.ndarray, squares: np.ndarray) -> np.ndarray:
    return np.divide(1, np.sqrt(squares), out=np.zeros_like(squares), where=squares > 0)


MEASURES = {
    "cosine": Measure(COSINE, "ratings", _inverse_norms),
    "adjusted-cosine": Measure(COSINE, "centered on user", _inverse_norms),
    "pearson": Measure(PEARSON, "centered on item", n_sums=6),
    "euclidean": Measure(EUCLIDEAN, "ratings", lambda counts, squares: squares),
    "jaccard": Measure(JACCARD, "ones"),
    "lift": Measure(LIFT, "ones"),
    "llr": Measure(LLR, "ones"),
    # Paudel et al. (2016). A walk's values carry count^-α for both items; the neighbor trades its α for β.
    "rp3beta": Measure(PRODUCT, "walk", appeal=lambda counts, given: counts ** (given.alpha - given.beta)),
}
SHARED_USERS = Measure(PRODUCT, "ones")


@kernel_inline
def _each(
    formula: Any, scoring: Scoring, sums: np.ndarray, total_x: np.ndarray, total_y: float, scores: np.ndarray
) -> None:
    for pair in range(len(scores)):
        scores[pair] = formula(sums, pair, total_x[pair], total_y, scoring)


@kernel_in_place
def score_pairs(
    scoring: Scoring, sums: np.ndarray, total_x: np.ndarray, total_y: float, scores: np.ndarray
) -> None:
    """Fill `scores` with the likeness of one item y to each x: 0 or NaN where it is undefined."""
    # A loop for each formula, because a choice inside the loop would stop it from vectorizing.
    if scoring.formula == COSINE:
        _each(cosine, scoring, sums, total_x, total_y, scores)
    elif scoring.formula == PEARSON:
        _each(pearson, scoring, sums, total_x, total_y, scores)
    elif scoring.formula == EUCLIDEAN:
        _each(euclidean, scoring, sums, total_x, total_y, scores)
    elif scoring.formula == JACCARD:
        _each(jaccard, scoring, sums, total_x, total_y, scores)
    elif scoring.formula == LIFT:
        _each(lift, scoring, sums, total_x, total_y, scores)
    elif scoring.formula == LLR:
        _each(llr, scoring, sums, total_x, total_y, scores)
    else:
        _each(product, scoring, sums, total_x, total_y, scores)

    if scoring.shrinkage:
        for pair in range(len(scores)):
            scores[pair] *= sums[SUPPORT, pair] / (sums[SUPPORT, pair] + scoring.shrinkage)
    for pair in range(len(scores)):
        scores[pair] = scores[pair] if sums[SUPPORT, pair] >= scoring.min_support else 0.0
