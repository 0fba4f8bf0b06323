"""From the sums of some pairs to the lists of both sides. The two inner loops share this step."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from recsys_spark.engine.compiled import kernel_in_place, kernel_inline
from recsys_spark.similarity.best import Best, expect_offer, offer, standing_of
from recsys_spark.similarity.lanes import trailing_zeros
from recsys_spark.similarity.measures import SUPPORT, Scoring, score_pairs

STRIP = 256  # pairs scored at a time


class Items(NamedTuple):
    """What scoring needs to know of each item of a tile. An item's position here is its list in `Best`."""

    item_idx: np.ndarray
    total: np.ndarray
    appeal: np.ndarray  # 0 for an item that may not be listed


class Strip(NamedTuple):
    """Up to STRIP items x that are paired with one item y."""

    owner: np.ndarray  # positions in `Items`
    total: np.ndarray
    appeal: np.ndarray
    floor: np.ndarray


class Judge(NamedTuple):
    scoring: Scoring
    items: Items
    best: Best
    positions: np.ndarray  # 0, 1, 2 ...
    gathered: Strip  # this and the rest are room to work in
    scores: np.ndarray
    promising: np.ndarray

    @staticmethod
    def of(scoring: Scoring, items: Items, best: Best) -> Judge:
        gathered = Strip(np.zeros(STRIP, np.int64), *np.zeros((3, STRIP)))
        positions = np.arange(len(best.size))
        return Judge(scoring, items, best, positions, gathered, np.zeros(STRIP), np.zeros(STRIP, np.uint8))


@kernel_inline
def judge_range(judge: Judge, sums: np.ndarray, first: int, n_pairs: int, y: int) -> None:
    """Pair y with the items from `first` on. Their sums are the first columns of `sums`."""
    total, appeal, floor = judge.items.total, judge.items.appeal, judge.best.floor
    _judge(
        judge, sums, Strip(judge.positions[first:], total[first:], appeal[first:], floor[first:]), n_pairs, y
    )


@kernel_inline
def judge_gathered(judge: Judge, sums: np.ndarray, n_pairs: int, y: int) -> None:
    """Pair y with the items that `judge.gathered.owner` names."""
    xs, items = judge.gathered, judge.items
    for pair in range(n_pairs):
        x = xs.owner[pair]
        xs.total[pair], xs.appeal[pair], xs.floor[pair] = items.total[x], items.appeal[x], judge.best.floor[x]
        expect_offer(judge.best, x)
    _judge(judge, sums, xs, n_pairs, y)


@kernel_in_place
def _judge(judge: Judge, sums: np.ndarray, xs: Strip, n_pairs: int, y: int) -> None:
    best, item_idx, scores, promising = (
        judge.best,
        judge.items.item_idx,
        judge.scores[:n_pairs],
        judge.promising,
    )
    appeal_y, floor_y = judge.items.appeal[y], best.floor[y]
    score_pairs(judge.scoring, sums, xs.total, judge.items.total[y], scores)

    # Few pairs make either list. Finding them vectorizes, and the rest are then skipped eight at a time.
    for pair in range(n_pairs):
        for_y, for_x = scores[pair] * xs.appeal[pair] > floor_y, scores[pair] * appeal_y > xs.floor[pair]
        promising[pair] = for_y | for_x
    eights = promising.view(np.int64)
    for eight in range((n_pairs + 7) // 8):
        flags = eights[eight]
        while flags:
            pair = 8 * eight + trailing_zeros(flags) // 8
            flags &= flags - 1
            if pair < n_pairs:
                x, support = xs.owner[pair], sums[SUPPORT, pair]
                offer(best, y, standing_of(scores[pair] * xs.appeal[pair], item_idx[x]), support)
                offer(best, x, standing_of(scores[pair] * appeal_y, item_idx[y]), support)
