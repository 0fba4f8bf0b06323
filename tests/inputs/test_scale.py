"""The scale is decided from all of the values."""

import numpy as np
import pytest

from recsys_spark.errors import DataError, SettingsError
from recsys_spark.inputs.scale import RatingScale

STARS = {0.5: 10, 2: 60, 3: 200, 3.5: 130, 4: 270, 5: 130}


@pytest.fixture
def ratings(write):
    def call(counts, column="rating"):
        values = [value for value, count in counts.items() for _ in range(count)]
        return write(f"user,item,{column}\n" + "".join(f"{i},1,{value}\n" for i, value in enumerate(values)))

    return call


@pytest.mark.parametrize(
    ("counts", "scale"),
    [
        (STARS, RatingScale(0.5, 5, True)),
        ({1: 5, 3: 9, 5: 9}, RatingScale(1, 5, True)),
        ({1: 30, 3: 80, 5: 90, 6: 20}, RatingScale(1, 6, True)),
        ({1: 30, 3: 80, 5: 90, 6: 60, 7: 15}, RatingScale(1, 7, True)),
        ({0: 20, 1: 25, 3: 60, 5: 40}, RatingScale(0, 5, True)),
        ({0: 300, 6: 40, 8: 90, 10: 50}, RatingScale(1, 10, True, zero_is_unrated=True)),
        ({1: 5, 8: 400, 10: 200, -1: 150}, RatingScale(1, 10, True, zero_is_unrated=True)),
        ({0: 1, 1: 50, 5: 90}, RatingScale(1, 5, True, zero_is_unrated=True)),
        ({1: 20, 2: 50, 3: 90}, RatingScale(1, 3, True)),
        ({-1: 40, 1: 60}, RatingScale(-1, 1, True)),
        ({0: 90, 1: 10}, RatingScale(0, 1, True)),
        ({20: 5, 55: 30, 80: 60, 100: 9}, RatingScale(1, 100, True)),
        ({1: 90, 2: 9, 5: 5}, RatingScale(1, 5, True)),
        ({1: 9}, RatingScale(1, 1, False)),
    ],
)
def test_marks(read, ratings, counts, scale):
    scan = read(ratings(counts))
    assert (scan.scale.scale, len(scan.rows)) == (scale, sum(counts.values()))
    assert not scale.zero_is_unrated or min(row[2] for row in scan.rows) == 0


@pytest.mark.parametrize("stray", [55, 6, 5.5, 1000, -3])
def test_a_stray_value_is_a_bad_row(read, ratings, stray):
    path = ratings(STARS | {stray: 1})
    with pytest.raises(DataError, match=rf"line 802: the rating {stray} is off the scale.*--rating-scale"):
        read(path)
    scan = read(path, max_bad_rows=1)
    assert (scan.scale.scale, scan.dropped) == (RatingScale(0.5, 5, True), {"malformed": 1})


@pytest.mark.parametrize("stray", [99, -1])
def test_a_stray_value_does_not_hide_that_zero_means_unrated(read, ratings, stray):
    scan = read(ratings({0: 300, 6: 40, 8: 90, 10: 50, stray: 1}), max_bad_rows=1)
    assert (scan.scale.scale, len(scan.rejected)) == (RatingScale(1, 10, True, zero_is_unrated=True), 1)


def test_the_tails_of_continuous_values_are_not_stray(read, ratings):
    values = np.random.default_rng(0).normal(3, 1, 20_000)
    assert len(read(ratings(dict.fromkeys(values.tolist(), 1))).rows) == len(values)


def test_the_name_of_the_column_says_whether_values_can_be_counts(read, ratings):
    tail = {1: 500, 2: 120, 3: 50, 5: 15, 8: 9, 12: 4, 19: 3, 30: 2, 90: 1, 400: 1}
    assert read(ratings(tail, "x"), rating_column="x").scale.rules.duplicates == "sum"
    assert not read(ratings(STARS, "plays")).scale.scale.explicit
    assert read(ratings(STARS, "review_score")).scale.scale.explicit
    named_like_marks = read(ratings(tail, "score")).scale
    assert named_like_marks.scale.explicit and named_like_marks.in_doubt


def test_the_option_overrides_the_guess(read, ratings):
    path = ratings({3: 200, 5: 20, 0: 50})
    assert read(path, rating_scale="0:7").scale.scale == RatingScale(0, 7, True)
    assert read(path, rating_scale="1:7").scale.scale == RatingScale(1, 7, True, zero_is_unrated=True)
    assert not read(path, rating_scale="counts").scale.scale.explicit
    with pytest.raises(DataError, match="the rating 5 is off the scale"):
        read(path, rating_scale="1:4")
    with pytest.raises(SettingsError, match="as 1:7"):
        read(path, rating_scale="7")
