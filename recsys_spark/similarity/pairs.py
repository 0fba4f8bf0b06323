"""From the sums of some pairs to the lists of both sides. The two inner loops share this step."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from recsys_spark.runtime.compiled import kernel_in_place
from recsys_spark.similarity.best import Best, offer, standing_of
from recsys_spark.similarity.measures import SUPPORT, Scoring, score_pairs

STRIP = 256  # pairs scored at a time


class Items(NamedTuple):
    """What scoring needs to know of each item of a tile. An item's position here is its list in `Best`."""

    item_idx: np.ndarray
    total: np.ndarray
    appeal: np.ndarray  # 0 for an item that may not be listed


class Strip(NamedTuple):
    """Up to STRIP items x to be paired with one item y, and room to do it in."""

    owner: np.ndarray  # positions in `Items`
    items: Items
    bar: np.ndarray
    scores: np.ndarray
    promising: np.ndarray

    @staticmethod
    def empty() -> Strip:
        items = Items(np.zeros(STRIP, np.int64), np.zeros(STRIP), np.zeros(STRIP))
        whole = np.zeros(STRIP, np.int64), items, np.zeros(STRIP, np.int64)
        return Strip(*whole, np.zeros(STRIP), np.zeros(STRIP, np.uint8))


class Judge(NamedTuple):
    scoring: Scoring
    items: Items
    best: Best
    strip: Strip
    positions: np.ndarray  # 0, 1, 2 ...


@kernel_in_place
def judge_range(judge: Judge, sums: np.ndarray, first: int, n_pairs: int, y: int) -> None:
    """Pair y with the items from `first` on. Their sums are the first columns of `sums`."""
    items, end = judge.items, first + n_pairs
    xs = Items(items.item_idx[first:end], items.total[first:end], items.appeal[first:end])
    _judge(judge, sums, judge.positions[first:end], xs, judge.best.bar[first:end], y)


@kernel_in_place
def judge_scattered(judge: Judge, sums: np.ndarray, n_pairs: int, y: int) -> None:
    """Pair y with the items that `judge.strip.owner` names."""
    strip, items = judge.strip, judge.items
    for pair in range(n_pairs):
        x = strip.owner[pair]
        strip.items.item_idx[pair], strip.bar[pair] = items.item_idx[x], judge.best.bar[x]
        strip.items.total[pair], strip.items.appeal[pair] = items.total[x], items.appeal[x]
    _judge(judge, sums, strip.owner[:n_pairs], strip.items, strip.bar, y)


@kernel_in_place
def _judge(judge: Judge, sums: np.ndarray, owner: np.ndarray, xs: Items, bar_x: np.ndarray, y: int) -> None:
    n_pairs, best = len(owner), judge.best
    scores, promising = judge.strip.scores[:n_pairs], judge.strip.promising
    idx_y, appeal_y, bar_y = judge.items.item_idx[y], judge.items.appeal[y], best.bar[y]
    score_pairs(judge.scoring, sums, xs.total, judge.items.total[y], scores)

    # Few pairs make either list. Finding them vectorizes, and the rest are then skipped eight at a time.
    for pair in range(n_pairs):
        for_y = standing_of(scores[pair] * xs.appeal[pair], xs.item_idx[pair]) > bar_y
        promising[pair] = for_y | (standing_of(scores[pair] * appeal_y, idx_y) > bar_x[pair])
    eights = promising.view(np.int64)
    for eight in range((n_pairs + 7) // 8):
        if not eights[eight]:
            continue
        for pair in range(8 * eight, min(8 * eight + 8, n_pairs)):
            if promising[pair]:
                support = sums[SUPPORT, pair]
                offer(best, y, standing_of(scores[pair] * xs.appeal[pair], xs.item_idx[pair]), support)
                offer(best, owner[pair], standing_of(scores[pair] * appeal_y, idx_y), support)
