"""Score a batch of pairs, and push each into the top k of both of its items. Both inner loops use this."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from recsys_spark.engine.compiled import kernel_in_place, kernel_inline
from recsys_spark.similarity.kernels.intrinsics import trailing_zeros
from recsys_spark.similarity.kernels.score import score_pairs
from recsys_spark.similarity.kernels.top_k import TopK, prefetch_list, push, sort_key_of
from recsys_spark.similarity.measures.base import SUPPORT, ScoreSettings

BATCH = 256  # pairs scored at a time


class ItemStats(NamedTuple):
    """What scoring needs to know of each item of a tile. An item's position here is its list in `TopK`."""

    item_idx: np.ndarray
    total: np.ndarray
    neighbor_factor: np.ndarray  # 0 for an item that may not be listed


class PairBatch(NamedTuple):
    """Up to BATCH items x that are paired with one item y."""

    owner: np.ndarray  # positions in `ItemStats`
    total: np.ndarray
    neighbor_factor: np.ndarray
    min_score: np.ndarray


class PairScorer(NamedTuple):
    scoring: ScoreSettings
    items: ItemStats
    top: TopK
    positions: np.ndarray  # 0, 1, 2 ...
    gathered: PairBatch  # this field and those after it are work buffers
    scores: np.ndarray
    promising: np.ndarray

    @staticmethod
    def of(scoring: ScoreSettings, items: ItemStats, top: TopK) -> PairScorer:
        gathered = PairBatch(np.zeros(BATCH, np.int64), *np.zeros((3, BATCH)))
        positions = np.arange(len(top.size))
        return PairScorer(
            scoring, items, top, positions, gathered, np.zeros(BATCH), np.zeros(BATCH, np.uint8)
        )


@kernel_inline
def score_range(scorer: PairScorer, sums: np.ndarray, first: int, n_pairs: int, y: int) -> None:
    """Pair y with the items from `first` on. Their sums are the first columns of `sums`."""
    total, neighbor_factor, min_score = scorer.items.total, scorer.items.neighbor_factor, scorer.top.min_score
    _score_batch(
        scorer,
        sums,
        PairBatch(scorer.positions[first:], total[first:], neighbor_factor[first:], min_score[first:]),
        n_pairs,
        y,
    )


@kernel_inline
def score_gathered(scorer: PairScorer, sums: np.ndarray, n_pairs: int, y: int) -> None:
    """Pair y with the items that `scorer.gathered.owner` names."""
    xs, items = scorer.gathered, scorer.items
    for pair in range(n_pairs):
        x = xs.owner[pair]
        xs.total[pair], xs.neighbor_factor[pair], xs.min_score[pair] = (
            items.total[x],
            items.neighbor_factor[x],
            scorer.top.min_score[x],
        )
        prefetch_list(scorer.top, x)
    _score_batch(scorer, sums, xs, n_pairs, y)


@kernel_in_place
def _score_batch(scorer: PairScorer, sums: np.ndarray, xs: PairBatch, n_pairs: int, y: int) -> None:
    top, item_idx, scores, promising = (
        scorer.top,
        scorer.items.item_idx,
        scorer.scores[:n_pairs],
        scorer.promising,
    )
    factor_y, min_score_y = scorer.items.neighbor_factor[y], top.min_score[y]
    score_pairs(scorer.scoring, sums, xs.total, scorer.items.total[y], scores)

    # Few pairs make either list. Finding them vectorizes, and the rest are then skipped eight at a time.
    for pair in range(n_pairs):
        for_y, for_x = (
            scores[pair] * xs.neighbor_factor[pair] > min_score_y,
            scores[pair] * factor_y > xs.min_score[pair],
        )
        promising[pair] = for_y | for_x
    eights = promising.view(np.int64)
    for eight in range((n_pairs + 7) // 8):
        flags = eights[eight]
        while flags:
            pair = 8 * eight + trailing_zeros(flags) // 8
            flags &= flags - 1
            if pair < n_pairs:
                x, support = xs.owner[pair], sums[SUPPORT, pair]
                push(top, y, sort_key_of(scores[pair] * xs.neighbor_factor[pair], item_idx[x]), support)
                push(top, x, sort_key_of(scores[pair] * factor_y, item_idx[y]), support)
