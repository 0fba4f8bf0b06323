"""Σxy / (‖x‖‖y‖), with each norm over all of the item's ratings."""

import numpy as np

from recsys_spark.engine.compiled import kernel_inline
from recsys_spark.similarity.measures.base import XY, Measure, ScoreSettings


@kernel_inline
def cosine(
    sums: np.ndarray, pair: int, inverse_norm_x: float, inverse_norm_y: float, _: ScoreSettings
) -> float:
    return sums[XY, pair] * (inverse_norm_x * inverse_norm_y)


def _inverse_norms(_counts: np.ndarray, squares: np.ndarray) -> np.ndarray:
    return np.divide(1, np.sqrt(squares), out=np.zeros_like(squares), where=squares > 0)


COSINE = Measure(cosine, "ratings", _inverse_norms)
ADJUSTED_COSINE = Measure(cosine, "centered on user", _inverse_norms)
