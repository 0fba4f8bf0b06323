"""From the sums of some pairs to their scores, by whichever measure was chosen."""

from typing import Any

import numpy as np

from recsys_spark import registry
from recsys_spark.engine.compiled import kernel_in_place, kernel_inline
from recsys_spark.similarity.measures.base import SUPPORT, Measure, ScoreSettings, dot_product

MEASURES: dict[str, Measure] = {name: registry.load(entry) for name, entry in registry.MEASURES.items()}
FORMULAS = list(dict.fromkeys([*(measure.formula for measure in MEASURES.values()), dot_product]))


def _dispatcher(position: int) -> Any:
    """An if-else chain over FORMULAS from that position on, so that one compiled kernel serves every measure.

    Each branch has its own loop, because a choice inside the loop would stop it from vectorizing.
    """
    formula, is_last = FORMULAS[position], position == len(FORMULAS) - 1

    @kernel_inline
    def apply(settings: ScoreSettings, sums: np.ndarray, x: np.ndarray, y: float, scores: np.ndarray) -> None:
        for pair in range(len(scores)):
            scores[pair] = formula(sums, pair, x[pair], y, settings)

    if is_last:
        return apply
    otherwise = _dispatcher(position + 1)

    @kernel_inline
    def choose(
        settings: ScoreSettings, sums: np.ndarray, x: np.ndarray, y: float, scores: np.ndarray
    ) -> None:
        if settings.formula == position:
            apply(settings, sums, x, y, scores)
        else:
            otherwise(settings, sums, x, y, scores)

    return choose


_apply_formula = _dispatcher(0)


@kernel_in_place
def score_pairs(
    settings: ScoreSettings, sums: np.ndarray, total_x: np.ndarray, total_y: float, scores: np.ndarray
) -> None:
    """Fill `scores` with the similarity of one item y to each x: 0 or NaN where it is undefined."""
    _apply_formula(settings, sums, total_x, total_y, scores)
    if settings.shrinkage:
        for pair in range(len(scores)):
            scores[pair] *= sums[SUPPORT, pair] / (sums[SUPPORT, pair] + settings.shrinkage)
    for pair in range(len(scores)):
        scores[pair] = scores[pair] if sums[SUPPORT, pair] >= settings.min_support else 0.0
