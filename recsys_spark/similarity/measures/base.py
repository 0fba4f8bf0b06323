"""What a measure is made of: a formula over a pair's sums, and one total for each of its two items.

For items x and y, the sums run over the users who rated both. The engines differ only in how they get them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from recsys_spark.engine.compiled import kernel_inline
from recsys_spark.settings.similarity import NeighborSettings

# The rows of a `sums` array, which has a column for each pair. SUPPORT is the number of shared users.
SUPPORT, XY, X, Y, XX, YY = range(6)

ROUNDING = 4e-16  # relative error that one float64 operation can add, with a margin


class ScoreSettings(NamedTuple):
    """What a kernel needs to know of the settings."""

    formula: int  # a position in `kernels.score.FORMULAS`
    n_sums: int
    shrinkage: float
    min_support: float
    n_users: float
    unit: float  # the rating that a value of 1 stands for


@dataclass(frozen=True)
class Measure:
    formula: Any
    """A `kernel_inline` function of (sums, pair, x's total, y's total, settings), symmetric in x and y."""
    values: Literal["ratings", "ones", "centered on item", "centered on user", "walk"]
    """What is summed for each rating; see weighting.py."""
    total: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda counts, squares: counts
    """Each item's total, from its number of ratings and the sum of its squared values."""
    neighbor_factor: Callable[[np.ndarray, NeighborSettings], np.ndarray] = lambda counts, _: np.ones(
        len(counts)
    )
    """Multiplies the score wherever the item is the neighbor, which makes a measure asymmetric."""
    n_sums: Literal[2, 6] = 2
    """SUPPORT and XY, or all six."""
    is_distance: bool = False
    """Whether items with no shared user have a score too: higher, the smaller their norms."""


@kernel_inline
def dot_product(sums: np.ndarray, pair: int, _x: float, _y: float, _: ScoreSettings) -> float:
    return sums[XY, pair]


SHARED_USERS = Measure(dot_product, "ones")
