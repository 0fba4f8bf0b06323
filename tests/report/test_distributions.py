from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys_spark.report.distributions import count_distribution, summary, timeline, value_edges

COUNTS = st.lists(st.integers(1, 30) | st.integers(1, 10**6), min_size=1, max_size=60)


@given(COUNTS)
def test_the_summary_is_what_pandas_describes(counts):
    described = pd.Series(counts).describe().drop("count")
    ours = [np.nan if value is None else value for value in summary(Counter(counts)).values()]
    assert ours == pytest.approx(described.tolist(), nan_ok=True)


@given(COUNTS)
def test_each_count_is_in_its_bin(counts):
    histogram = count_distribution(Counter(counts))["histogram"]
    edges = histogram["edges"]
    by_hand = [sum(low <= count < high for count in counts) for low, high in pairwise(edges)]
    assert histogram["counts"] == by_hand
    assert sum(by_hand) == len(counts)


@given(st.lists(st.floats(-1e12, 1e12, allow_subnormal=False), min_size=1))
def test_bins_hold_every_value(values):
    edges = value_edges(min(values), max(values))
    assert np.histogram(values, edges)[0].sum() == len(values)


@pytest.mark.parametrize(
    ("dates", "periods", "counts"),
    [
        (["2010-12-01", "2010-12-03", "2010-12-03"], ["2010-12-01", "2010-12-02", "2010-12-03"], [1, 0, 2]),
        (
            ["1969-11-30", "1970-04-01"],
            [f"1969-{m}" for m in (11, 12)] + [f"1970-0{m}" for m in (1, 2, 3, 4)],
            [1, 0, 0, 0, 0, 1],
        ),
        (["2000-12-31", "2011-01-01"], [str(year) for year in range(2000, 2012)], [1, *[0] * 10, 1]),
    ],
)
def test_the_timeline_picks_a_period_and_shows_the_quiet_ones(dates, periods, counts):
    figures = timeline(Counter(np.array(dates, "datetime64[D]").astype(int).tolist()))
    assert (figures["periods"], figures["counts"]) == (periods, counts)
    assert (figures["first"], figures["last"]) == (dates[0], dates[-1])
