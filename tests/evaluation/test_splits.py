import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from recsys_spark.evaluation.holdout import Holdout
from recsys_spark.evaluation.scoring import next_item_hits
from recsys_spark.evaluation.splits import RandomSplit, UserTimeSplit
from recsys_spark.matrix.item_weights import ItemWeights
from recsys_spark.matrix.slices import UserSlice


@pytest.fixture
def ratings():
    random = np.random.default_rng(0)
    rows = {name: random.integers(0, top, 900) for name, top in [("user", 40), ("item", 50), ("time", 6)]}
    return (
        pd.DataFrame(rows).drop_duplicates(["user", "item"]).assign(rating=lambda rows: rows.item % 5 + 1.0)
    )


def as_slice(rows, seed=0, timed=True):
    """Rows within a user and the items' numbers are shuffled by `seed`."""
    rows = rows.sample(frac=1, random_state=seed).sort_values("user", kind="stable")
    item_ids = pd.Index(np.random.default_rng(seed).permutation(50))
    users, starts = np.unique(rows.user, return_index=True)
    columns = item_ids.get_indexer(rows.item), rows.rating.to_numpy()
    times = rows.time.to_numpy() * 1000 if timed else None
    return UserSlice(pa.array(users), pa.array(item_ids), np.append(starts, len(rows)), *columns, times)


def held_pairs(split, users):
    held = users.where(split.held_out(users)).to_table()
    return set(zip(held["user_id"].to_pylist(), held["item_id"].to_pylist(), strict=True))


def test_user_time_holds_out_each_users_latest_fifth(ratings):
    held = held_pairs(UserTimeSplit(0.2, 0), as_slice(ratings))
    for user, own in ratings.groupby("user"):
        times = [row.time for row in own.itertuples() if (user, row.item) in held]
        assert sorted(times) == sorted(own.time)[len(own) - len(own) // 5 :]


def test_equal_times_are_split_as_no_times_are_and_not_by_id(ratings):
    split = UserTimeSplit(0.2, 0)
    held = held_pairs(split, as_slice(ratings.assign(time=1)))
    assert held == held_pairs(split, as_slice(ratings, seed=1, timed=False))
    assert np.mean([item for _, item in held]) == pytest.approx(ratings.item.mean(), abs=3)


@pytest.mark.parametrize("kind", [RandomSplit, UserTimeSplit])
def test_a_random_split_is_the_same_in_one_and_in_three_partitions(ratings, kind):
    whole = held_pairs(kind(0.2, 7), as_slice(ratings, timed=False))
    parts = [as_slice(rows, seed, timed=False) for seed, rows in ratings.groupby(ratings.user % 3)]

    assert set().union(*(held_pairs(kind(0.2, 7), part) for part in parts)) == whole
    assert len(whole) == pytest.approx(0.2 * len(ratings), rel=0.25)
    assert held_pairs(kind(0.2, 8), as_slice(ratings, timed=False)) != whole


def test_a_neighbor_table_scores_when_the_next_item_is_a_neighbor_of_the_last():
    rows = pd.DataFrame({"user": 1, "item": [0, 1, 2, 3], "time": [1, 2, 3, 4], "rating": 5.0})
    holdout = Holdout.of(as_slice(rows), UserTimeSplit(0.5, 0), pa.array(range(4)), 0)
    neighbors = ItemWeights.of([0, 0, 1, 3, 3], [2, 0, 3], [1, 1, 0.5])  # 1 -> 2; 2 -> 0, 3
    assert next_item_hits(neighbors, holdout, n=1).tolist() == [0.5]
    assert next_item_hits(neighbors, holdout, n=2).tolist() == [1.0]
