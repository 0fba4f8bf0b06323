"""Summaries and histograms, in the shape that `report --json` prints."""

from collections import Counter
from typing import Any

import numpy as np

N_BINS = 30
BINS_PER_DOUBLING = 3
MOST_PERIODS = 120

Figures = dict[str, Any]


def summary(frequencies: Counter[int]) -> Figures:
    """What pandas' `describe` gives for the values written out one by one, without writing them out."""
    values, weights = np.array(sorted(frequencies.items())).T
    n = int(weights.sum())
    mean = np.average(values, weights=weights)
    ends = np.cumsum(weights)

    def quantile(share: float) -> float:
        position = share * (n - 1)
        below, above = values[np.searchsorted(ends, [np.floor(position), np.ceil(position)], side="right")]
        return float(below + (above - below) * (position % 1))

    return {
        "mean": float(mean),
        "std": float(np.sqrt(weights @ (values - mean) ** 2 / (n - 1))) if n > 1 else None,
        "min": int(values[0]),
        "q1": quantile(0.25),
        "median": quantile(0.5),
        "q3": quantile(0.75),
        "max": int(values[-1]),
    }


def count_distribution(frequencies: Counter[int]) -> Figures:
    """Counts have long tails, so the bins grow in proportion. Each holds at least one whole number."""
    values, weights = np.array(list(frequencies.items())).T
    least, beyond = values.min(), values.max() + 1
    if beyond - least <= N_BINS:
        edges = np.arange(least, beyond + 1)
    else:
        # Any finer, and bins of one and of two whole numbers alternate, which looks like spikes in the data.
        n_bins = np.clip(round(BINS_PER_DOUBLING * np.log2(beyond / least)), 8, N_BINS)
        edges = np.unique(np.geomspace(least, beyond, n_bins + 1).round().astype(np.int64))
    return {
        **summary(frequencies),
        "histogram": histogram(edges, np.histogram(values, edges, weights=weights)[0]),
    }


def is_long_tailed(lowest: float, highest: float) -> bool:
    """True of play counts and amounts, and not of a scale of 1 to 100."""
    return lowest > 0 and highest > 100 * lowest


def value_edges(lowest: float, highest: float) -> np.ndarray:
    if is_long_tailed(lowest, highest):
        return np.geomspace(lowest, highest, N_BINS + 1)
    if np.isclose(lowest, highest):
        return np.array([lowest - 0.5, highest + 0.5])
    return np.linspace(lowest, highest, N_BINS + 1)


def histogram(edges: np.ndarray, counts: np.ndarray) -> Figures:
    """Bin i counts from edges[i] up to edges[i + 1], which only the last bin includes."""
    return {"edges": edges.tolist(), "counts": counts.tolist()}


def timeline(by_day: Counter[int]) -> Figures | None:
    """Counts by day, month or year: the finest of them that gives a readable number of bars."""
    if not by_day:
        return None
    days = np.array(list(by_day), dtype="datetime64[D]")
    for period in ("day", "month", "year"):
        starts = days.astype(f"datetime64[{period[0].upper()}]")
        offsets = (starts - starts.min()).astype(np.int64)
        if offsets.max() < MOST_PERIODS:
            break
    counts = np.bincount(offsets, weights=list(by_day.values())).astype(np.int64)
    return {
        "first": str(days.min()),
        "last": str(days.max()),
        "period": period,
        "periods": np.datetime_as_string(starts.min() + np.arange(len(counts))).tolist(),
        "counts": counts.tolist(),
    }
