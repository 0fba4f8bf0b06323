import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys_spark.algorithms.history_weighting import HistoryWeighting
from recsys_spark.inputs.scale import RatingScale
from recsys_spark.matrix.histories import Histories
from recsys_spark.matrix.slices import NO_TIME

STARS = RatingScale(0.5, 5, explicit=True)


def one_user(ratings, seconds=None, items=None):
    times = None if seconds is None else np.array([NO_TIME if s is None else s * 1000 for s in seconds])
    items = np.arange(len(ratings)) if items is None else np.array(items)
    return Histories.arrange(pa.array([1]), np.array([0, len(items)]), items, np.array(ratings, float), times)


@pytest.mark.parametrize(
    ("lowest", "highest", "mean", "expected"),
    [
        (0.5, 5, 3.5, STARS),
        (4, 5, 4.6, STARS),
        (2, 9, 6.8, RatingScale(1, 10, explicit=True)),
        (0, 1, 0.7, RatingScale(0, 1, explicit=True)),
        (-9.9, 10, 0.8, RatingScale(-9.9, 10, explicit=True)),
        (1, 1, 1, RatingScale(1, 1, explicit=False)),
        (1, 80, 4, RatingScale(1, 80, explicit=False)),
        (1, 5000, 40, RatingScale(1, 5000, explicit=False)),
    ],
)
def test_scale_is_inferred(lowest, highest, mean, expected):
    assert RatingScale.infer(lowest, highest, mean) == expected


def test_relevant_means_4_of_5_and_8_of_10():
    assert 3.5 < STARS.good <= 4
    assert 7 < RatingScale(1, 10, explicit=True).good <= 8


def test_the_same_mark_means_more_from_a_harsh_rater():
    def liking_of_three_stars(others):
        history = one_user([3, *others])
        return HistoryWeighting(STARS, 0).preference(history)[history.item_idx == 0].item()

    assert liking_of_three_stars([1] * 9) > 1 > liking_of_three_stars([5] * 9)


def test_ratings_of_one_moment_are_equally_recent_and_undated_ones_oldest():
    history = one_user([5] * 5, seconds=[10, 30, None, 20, 20])
    assert dict(zip(history.item_idx, history.later, strict=True)) == {1: 0, 3: 1.5, 4: 1.5, 0: 3, 2: 4}
    assert HistoryWeighting(STARS, half_life=3).recency(history) == pytest.approx(
        [1, 0.719, 0.719, 0.52, 0.421], abs=1e-3
    )


@given(st.permutations(range(12)))
def test_a_history_does_not_depend_on_the_order_of_its_rows(items):
    history = one_user([5] * 12, seconds=[item // 5 for item in items], items=items)
    assert (
        history.item_idx.tolist() == one_user([5] * 12, [item // 5 for item in range(12)]).item_idx.tolist()
    )
