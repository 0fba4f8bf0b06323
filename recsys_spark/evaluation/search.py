"""Coordinate search: settings are chosen one at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Params = dict[str, Any]


def coordinate_search(
    start: Params, choices: Mapping[str, Sequence[Any]], score: Callable[[Params], np.ndarray], margin: float
) -> Params:
    """Try each setting's values in turn. `score` gives a figure for each user.

    A value replaces the current one only if it gains more than `margin` standard errors on the same users,
    so a small sample leaves good defaults alone.
    """
    point, scores = start, score(start)
    for name, values in choices.items():
        rivals = [point | {name: value} for value in values if value != point[name]]
        tried = [(rival, score(rival)) for rival in rivals]
        winners = [trial for trial in tried if _beats(trial[1], scores, margin)]
        point, scores = max(winners, key=lambda trial: trial[1].mean(), default=(point, scores))
    return point


def _beats(scores: np.ndarray, others: np.ndarray, margin: float) -> bool:
    gains = scores - others
    return len(gains) > 1 and gains.mean() > margin * gains.std(ddof=1) / np.sqrt(len(gains))
