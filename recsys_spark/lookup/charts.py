"""The two charts of items, the most rated and the best rated, over all time or lately."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from recsys_spark import hints
from recsys_spark.engine.arrays import to_numpy
from recsys_spark.errors import ModelError, SettingsError
from recsys_spark.lookup.items import ItemIndex, Row
from recsys_spark.lookup.options import NO_OPTIONS, Filters
from recsys_spark.store.manifest import HISTORIES
from recsys_spark.store.runs import StoredRun

HOUR = 3_600_000  # milliseconds
UNITS = {"h": HOUR, "d": 24 * HOUR, "w": 7 * 24 * HOUR}
SINCE = "Count only the data's last hours, days or weeks, as 12h, 7d or 4w; or from a date, as 2024-11-29."


def most_rated(items: ItemIndex, n: int, filters: Filters = NO_OPTIONS) -> list[Row]:
    return _chart(items, items.counts, items.allowed(filters) & (items.counts > 0), n)


def best_rated(items: ItemIndex, n: int, filters: Filters = NO_OPTIONS) -> list[Row]:
    """Among the items with `least_ratings`. Empty when there are no marks to tell the items apart."""
    enough = (items.counts >= least_ratings(items, filters)) & ~np.isnan(items.means)
    return _chart(items, items.means, items.allowed(filters) & enough, n) if items.has_marks else []


def least_ratings(items: ItemIndex, filters: Filters = NO_OPTIONS) -> int:
    """The fewest ratings for the best-rated chart, which items with one rating would otherwise lead.

    By default, enough to be in the most rated twentieth, or the top 50, of the items that pass the filters.
    A filter never lowers it below 5.
    """
    if filters.min_ratings is not None:
        return filters.min_ratings

    def least_of(counts: np.ndarray) -> int:
        counts = np.sort(counts[counts > 0])[::-1]
        return int(counts[: max(len(counts) // 20, 50)][-1]) if len(counts) else 1

    return max(least_of(items.counts[items.allowed(filters)]), min(least_of(items.counts), 5))


def last_time(run: StoredRun) -> int | None:
    """Of the run's ratings, in epoch milliseconds."""
    return run.manifest.tables[HISTORIES].about.get("last_time") if run.has(HISTORIES) else None


def window_start(run: StoredRun, since: str) -> int:
    """Days are whole ones, in UTC, and the data's last day is the first of them."""
    if (last := last_time(run)) is None:
        raise ModelError(
            f"--since needs the ratings' times, and the model has none. "
            f"`{hints.command('build', out=run.folder.uri)}` stores them if the input has them."
        )
    if span := re.fullmatch(r"([1-9]\d{0,5}) ?([hdw]?)", since.strip().lower()):
        step = HOUR if span[2] == "h" else UNITS["d"]
        return (last // step + 1) * step - int(span[1]) * UNITS[span[2] or "d"]
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(since.strip())
        return int(1000 * moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    raise SettingsError(f"--since {since!r}: write it as 12h, 7d or 4w, or as a date such as 2024-11-29.")


def totals_since(run: StoredRun, start: int, n_items: int) -> dict[str, np.ndarray]:
    """Each item's `counts` and `means`, of the users who last met it at `start` or later."""
    zero_is_unrated = run.manifest.figures["scale"]["zero_is_unrated"]
    counts, n_marks, sums = np.zeros((3, n_items))
    for batch in run.batches(HISTORIES, 2**20, ["item_idx", "rating", "timestamp"]):
        rows = np.flatnonzero(to_numpy(batch["timestamp"], missing=start - 1) >= start)
        items, ratings = to_numpy(batch["item_idx"])[rows], to_numpy(batch["rating"])[rows]
        counts += np.bincount(items, minlength=n_items)
        n_marks += np.bincount(items, (ratings != 0) | (not zero_is_unrated), n_items)
        sums += np.bincount(items, ratings, n_items)
    means = np.where(n_marks > 0, np.round(sums / np.maximum(n_marks, 1), 11), np.nan)
    return {"counts": counts.astype(np.int64), "means": means}


def _chart(items: ItemIndex, score: np.ndarray, shown: np.ndarray, n: int) -> list[Row]:
    candidates = np.flatnonzero(shown)
    best = candidates[np.argsort(-score[candidates], kind="stable")[:n]]
    return [
        {**items.describe(position), "rank": rank, "score": score[position].item()}
        for rank, position in enumerate(best.tolist(), 1)
    ]
