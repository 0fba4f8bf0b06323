"""The scale of the ratings. It is decided once, from all of the values, and stored in the model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from recsys_spark.settings.input import COUNTS, parse_scale

USUAL_SCALES = ((0, 1), (0.5, 5), (1, 6), (1, 7), (1, 10), (1, 20), (1, 100))
HIGHEST_MARK = 100
STEPS = np.arange(-HIGHEST_MARK - 1, HIGHEST_MARK + 2)  # the first and the last stand for all beyond them
STRAY_SHARE = 0.002
MANY_MARKS = 100  # among so many, someone would have used the top of the scale

# What the column's name says of its values. A caller's own DataFrame is taken "as given".
ValueKind = Literal["marks", "counts", "unknown", "none", "as given"]


@dataclass(frozen=True)
class RatingScale:
    low: float
    high: float
    explicit: bool  # False for play counts, quantities and events, where any positive value is a like
    zero_is_unrated: bool = False  # then 0 means that the user saw the item, and gave no mark

    @staticmethod
    def infer(lowest: float, highest: float, mean: float) -> RatingScale:
        """The scale that ratings were given on, even if nobody used its ends."""
        marks = RatingScale.of_marks(lowest, highest)
        # Stars lean toward the top of their scale. Counts are mostly small, and have no upper bound.
        are_small = mean < marks.low + (marks.high - marks.low) / 4
        are_counts = lowest == highest == 1 or highest > HIGHEST_MARK or are_small
        return RatingScale(lowest, highest, explicit=False) if are_counts else marks

    @staticmethod
    def of_marks(lowest: float, highest: float) -> RatingScale:
        if lowest < 0:
            return RatingScale(lowest, max(highest, -lowest), explicit=True)
        low, high = next((scale for scale in USUAL_SCALES if highest <= scale[1]), (0, highest))
        return RatingScale(1 if lowest == 1 < high else min(low, lowest), high, explicit=True)

    @property
    def star(self) -> float:
        """The size of one star, if this scale ran from half a star to five."""
        return (self.high - self.low) / 4.5

    def is_favorable(self, rating: np.ndarray) -> np.ndarray:
        """A mark above the middle, or any positive count."""
        return rating > ((self.low + self.high) / 2 if self.explicit else 0)

    @property
    def good(self) -> float:
        """The lowest rating that counts as relevant: 4 of 5, 8 of 10, or any positive count."""
        return self.low + 0.75 * (self.high - self.low) if self.explicit else float(np.finfo("f4").tiny)


@dataclass(frozen=True)
class ValueCounts:
    """How many ratings round, away from 0, to each of STEPS. Only an exact 0 counts as 0."""

    counts: np.ndarray = field(default_factory=lambda: np.zeros(len(STEPS), np.int64))
    lowest: float = np.inf
    highest: float = -np.inf
    total: float = 0
    lowest_positive: float = np.inf
    is_continuous: bool = False  # most values are finer than tenths

    @staticmethod
    def of(values: np.ndarray) -> ValueCounts:
        if not len(values):
            return ValueCounts()
        lowest, highest = float(values.min()), float(values.max())
        steps = np.ceil(values) if lowest >= 0 else np.copysign(np.ceil(np.abs(values)), values)
        if max(highest, -lowest) > HIGHEST_MARK:
            steps = steps.clip(STEPS[0], STEPS[-1])
        steps -= STEPS[0]
        counts = np.bincount(steps.astype(np.intp), minlength=len(STEPS))
        is_continuous = bool(np.isclose(values[:1000], values[:1000].round(1)).mean() < 0.5)
        positive = lowest if lowest > 0 else float(values.min(where=values > 0, initial=np.inf))
        return ValueCounts(counts, lowest, highest, float(values.sum()), positive, is_continuous)

    def __add__(self, other: ValueCounts) -> ValueCounts:
        extremes = min(self.lowest, other.lowest), max(self.highest, other.highest)
        positive = min(self.lowest_positive, other.lowest_positive)
        counts, total = self.counts + other.counts, self.total + other.total
        return ValueCounts(counts, *extremes, total, positive, self.is_continuous or other.is_continuous)

    @property
    def mean(self) -> float:
        return self.total / max(int(self.counts.sum()), 1)

    @property
    def most_strays(self) -> float:
        """Continuous values have thin tails of their own, so none is a stray for being rare."""
        return 0 if self.is_continuous else max(2, STRAY_SHARE * int(self.counts.sum()))

    def between(self, first: float, last: float) -> int:
        return int(self.counts[(first <= STEPS) & (last >= STEPS)].sum())

    def only(self, first: float, last: float) -> ValueCounts:
        """Without the values outside those steps. `first` is at most 1. The total becomes approximate."""
        counts = self.counts * ((first <= STEPS) & (last >= STEPS))
        if (counts == self.counts).all() or not counts.any():
            return self
        used = STEPS[counts > 0]
        lowest = self.lowest if self.lowest > first - 1 else self.lowest_positive if used[0] else 0
        highest = self.highest if self.highest <= last else float(used[-1])
        return replace(self, counts=counts, lowest=lowest, highest=highest, total=float(counts @ STEPS))


@dataclass(frozen=True)
class ValueRules:
    """What a scan does with the ratings' values."""

    duplicates: str = "latest"  # also: sum, max, or "latest mark", where "not rated" never replaces a mark
    limits: tuple[float, float] | None = None  # a rating outside them is a bad row
    unrated: float | None = None  # the value that means "not rated". It becomes 0


@dataclass(frozen=True)
class ScaleDecision:
    scale: RatingScale
    rules: ValueRules
    in_doubt: bool = False  # the column is named like marks, and its values look like counts


def decide_scale(
    values: ValueCounts, kind: ValueKind, given: str | None, duplicates: str | None
) -> ScaleDecision:
    """`given` and `duplicates` are the options --rating-scale and --duplicates."""
    as_counts = ScaleDecision(
        RatingScale(values.lowest, values.highest, False), ValueRules(duplicates or "sum")
    )
    if kind == "none" or (not given and not values.counts.any() and kind != "counts"):
        return ScaleDecision(RatingScale(1, 1, explicit=False), ValueRules(duplicates or "latest"))
    if given == COUNTS or (kind == "counts" and not given):
        return as_counts
    if not given and (kind == "as given" or values.lowest == values.highest == 1):
        scale = RatingScale.infer(values.lowest, values.highest, values.mean)
        return ScaleDecision(scale, ValueRules(duplicates or "latest"))

    plausible = _without_negative_strays(values)
    unrated, limits, in_doubt = _unrated_value(plausible), None, False
    if given:
        limits = parse_scale(given)
        scale = RatingScale(*limits, explicit=True)
        if unrated is None or unrated >= scale.low:
            unrated = 0 if scale.low > 0 else None
    else:
        marks = plausible if unrated is None else plausible.only(1, np.inf)
        usual = _without_strays(marks)
        if kind == "unknown" and not RatingScale.infer(usual.lowest, usual.highest, usual.mean).explicit:
            return as_counts
        scale = RatingScale.of_marks(usual.lowest, usual.highest)
        top, n_marks = np.ceil(usual.highest), usual.counts.sum()
        if 1 < top < scale.high <= 10 and n_marks >= MANY_MARKS and usual.between(top, top) >= 0.05 * n_marks:
            scale = replace(scale, high=float(top))  # such as 1 to 4
        in_doubt = scale.low >= 0 and scale.high > 10 and usual.mean < scale.high / 4
        if (usual is not marks or plausible is not values) and not in_doubt:
            limits = min(scale.low, 0), scale.high
    rule = duplicates or "latest"
    rules = ValueRules("latest mark" if rule == "latest" and unrated is not None else rule, limits, unrated)
    has_unrated = unrated is not None and values.between(unrated, unrated) > 0
    return ScaleDecision(replace(scale, zero_is_unrated=has_unrated), rules, in_doubt)


def _unrated_value(values: ValueCounts) -> float | None:
    """0 or -1, if it is the lowest value, and far more common than the mark 1. Or a stray 0."""
    candidate, n_values = values.lowest, values.counts.sum()
    if candidate not in (0, -1) or values.highest < 4:
        return None
    if candidate == -1 and values.between(0, 0):
        return None
    n_lowest, n_ones = values.between(candidate, candidate), values.between(1, 1)
    is_common = n_lowest >= max(5, 0.02 * n_values, 3 * n_ones)
    is_stray_zero = candidate == 0 and n_lowest <= values.most_strays and 20 * n_lowest <= n_ones
    return candidate if is_common or is_stray_zero else None


def _without_negative_strays(values: ValueCounts) -> ValueCounts:
    n_negative = values.between(-np.inf, -1)
    are_stray = n_negative <= values.most_strays and 20 * n_negative < values.between(2, np.inf)
    return values.only(0, np.inf) if are_stray else values


def _without_strays(values: ValueCounts) -> ValueCounts:
    """Without the few values that lie above a usual scale which all the others fill."""
    n_values = int(values.counts.sum())
    for _, high in USUAL_SCALES:
        n_above, n_at_top = values.between(high + 1, np.inf), values.between(int(0.8 * high) + 1, high)
        if not n_above:
            break
        is_filled = n_at_top >= 0.05 * n_values
        is_cliff = n_above <= values.most_strays and 20 * n_above <= n_at_top
        is_gap = (
            not values.between(high + 1, 2 * high) and n_above <= 0.2 * n_values and 1 < high < HIGHEST_MARK
        )
        if is_filled and (is_cliff or is_gap):
            return values.only(-np.inf, high)
    return values
