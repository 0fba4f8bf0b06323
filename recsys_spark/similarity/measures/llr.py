"""The log-likelihood ratio: Dunning's G² (1993), where two items share more users than chance would give."""

import numpy as np

from recsys_spark.engine.compiled import kernel_in_place, kernel_inline
from recsys_spark.similarity.measures.base import SUPPORT, Measure, ScoreSettings


@kernel_in_place
def _term(observed: float, expected: float) -> float:
    return observed * np.log1p((observed - expected) / expected) if observed > 0 else 0.0


@kernel_inline
def llr(sums: np.ndarray, pair: int, count_x: float, count_y: float, scoring: ScoreSettings) -> float:
    """Over the table of users who rated both, one, the other and neither."""
    both, users = sums[SUPPORT, pair], scoring.n_users
    g2 = 0.0
    if both * users > count_x * count_y:
        not_x, not_y = users - count_x, users - count_y
        g2 += _term(both, count_x * count_y / users)
        g2 += _term(users - count_x - count_y + both, not_x * not_y / users)
        only_x = _term(count_x - both, count_x * not_y / users)
        g2 += only_x + _term(count_y - both, not_x * count_y / users)
    return 2 * g2


LLR = Measure(llr, "ones")
