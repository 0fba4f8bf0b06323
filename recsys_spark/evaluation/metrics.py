"""Metrics for each user, and their means with bootstrap intervals."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 1000
CONFIDENCE = 0.95


def ndcg(hits: np.ndarray, n_relevant: np.ndarray) -> np.ndarray:
    """`hits` is bool[users, k]. Past the end of a short list it is False."""
    discounts = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    return hits @ discounts / np.cumsum(discounts)[np.minimum(n_relevant, hits.shape[1]) - 1]


def ranking_metrics(hits: np.ndarray, n_relevant: np.ndarray) -> dict[str, np.ndarray]:
    k, n_hits = hits.shape[1], hits.sum(axis=1)
    precision_at_hits = hits * hits.cumsum(axis=1) / np.arange(1, k + 1)
    return {
        "ndcg": ndcg(hits, n_relevant),
        "precision": n_hits / k,
        "recall": n_hits / n_relevant,
        "map": precision_at_hits.sum(axis=1) / np.minimum(n_relevant, k),
        "hit_rate": (n_hits > 0).astype(float),
    }


def with_interval(
    name: str,
    totals: np.ndarray,
    counts: np.ndarray | None = None,
    finish: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> dict[str, float]:
    """`finish(Σ totals / Σ counts)` and its interval. Users are resampled, as their rows go together."""
    counts = np.ones(len(totals)) if counts is None else counts
    totals, counts = totals[counts > 0], counts[counts > 0]
    if not len(totals):
        return {}
    random = np.random.default_rng(0)
    draws = (random.integers(len(totals), size=len(totals)) for _ in range(RESAMPLES))
    means = [totals[draw].sum() / counts[draw].sum() for draw in draws]
    bounds = np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    figures = finish(np.array([totals.sum() / counts.sum(), *bounds]))
    return dict(zip((name, f"{name}_low", f"{name}_high"), figures.tolist(), strict=True))
