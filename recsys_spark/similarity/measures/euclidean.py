"""1 / (1 + ‖x − y‖), with missing ratings as 0."""

import numpy as np

from recsys_spark.engine.compiled import kernel_inline
from recsys_spark.similarity.measures.base import ROUNDING, XY, Measure, ScoreSettings


@kernel_inline
def euclidean(
    sums: np.ndarray, pair: int, squares_x: float, squares_y: float, scoring: ScoreSettings
) -> float:
    squares = squares_x + squares_y
    squared_distance = squares - 2 * sums[XY, pair]
    # The square root would magnify the rounding error of two equal items.
    differ = squared_distance > 32 * ROUNDING * squares
    return 1 / (1 + scoring.unit * np.sqrt(squared_distance if differ else 0.0))


EUCLIDEAN = Measure(euclidean, "ratings", lambda counts, squares: squares, is_distance=True)
