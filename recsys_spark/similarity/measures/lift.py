"""The users who rated both items, over the number that chance would give."""

import numpy as np

from recsys_spark.engine.compiled import kernel_inline
from recsys_spark.similarity.measures.base import SUPPORT, Measure, ScoreSettings


@kernel_inline
def lift(sums: np.ndarray, pair: int, count_x: float, count_y: float, scoring: ScoreSettings) -> float:
    return sums[SUPPORT, pair] * scoring.n_users / (count_x * count_y)


LIFT = Measure(lift, "ones")
