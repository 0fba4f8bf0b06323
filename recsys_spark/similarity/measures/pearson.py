"""The correlation over the users who rated both items."""

import numpy as np

from recsys_spark.engine.compiled import kernel_inline
from recsys_spark.similarity.measures.base import ROUNDING, SUPPORT, XX, XY, YY, Measure, ScoreSettings, X, Y


@kernel_inline
def pearson(sums: np.ndarray, pair: int, _x: float, _y: float, _: ScoreSettings) -> float:
    n, x, y = sums[SUPPORT, pair], sums[X, pair], sums[Y, pair]
    xx, yy = n * sums[XX, pair], n * sums[YY, pair]
    variance_x, variance_y = xx - x * x, yy - y * y
    # A constant side, such as 3.3, 3.3, 3.3, leaves rounding error rather than 0.
    noise = ROUNDING * (n + 8)
    both_vary = (variance_x > noise * xx) & (variance_y > noise * yy)
    correlation = (n * sums[XY, pair] - x * y) / np.sqrt(variance_x * variance_y)
    return correlation if both_vary else 0.0


PEARSON = Measure(pearson, "centered on item", n_sums=6)
