"""The users who rated both items, over those who rated either."""

import numpy as np

from recsys_spark.engine.compiled import kernel_inline
from recsys_spark.similarity.measures.base import SUPPORT, Measure, ScoreSettings


@kernel_inline
def jaccard(sums: np.ndarray, pair: int, count_x: float, count_y: float, _: ScoreSettings) -> float:
    return sums[SUPPORT, pair] / (count_x + count_y - sums[SUPPORT, pair])


JACCARD = Measure(jaccard, "ones")
