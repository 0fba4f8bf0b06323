"""What the default recommender promises, through the commands."""

import json

import numpy as np
import pandas as pd
import pytest

from recsys_spark import Model


@pytest.fixture
def build(spark, cli, tmp_path):
    def call(rows, columns=("user_id", "item_id", "rating", "timestamp")):
        pd.DataFrame(rows, columns=columns[: len(rows[0])]).to_csv(tmp_path / "ratings.csv", index=False)
        cli("build", "--data", tmp_path / "ratings.csv", "--out", tmp_path / "model")
        return Model.open(tmp_path / "model")

    return call


def ids(rows):
    return [row["item_id"] for row in rows]


def test_what_peers_hated_comes_after_what_they_liked(build):
    """Everyone rates most items of both camps, so being rated together says nothing."""
    random = np.random.default_rng(0)
    model = build(
        [
            (
                user,
                f"{camp}{item}",
                random.integers(4, 6) if camp == "AB"[user % 2] else random.integers(1, 3),
            )
            for user in range(120)
            for camp in "AB"
            for item in random.choice(12, 7, replace=False)
        ]
    )
    listed = ids(model.recommend_rows(ratings={"A1": 5, "A2": 5, "A3": 5}, n=12))
    assert [item[0] for item in listed[:9]] == ["A"] * 9

    for ratings in ({"A1": 2}, {"A1": 2, **{f"B{item}": 1 for item in range(10)}}):
        assert not any("liked" in row["reason"] for row in model.recommend_rows(ratings=ratings))


def test_the_last_item_of_a_session_counts_most(build, cli, tmp_path):
    """Each user walks a few steps along a ring of items."""
    rows = [(user, (user + step) % 40, 1, 10**9 + step) for user in range(400) for step in range(4)]
    model = build(rows)
    assert ids(model.recommend_rows(ratings={5: None, 25: None}, n=2)) == [26, 6]
    assert ids(model.recommend_rows(ratings={25: None, 5: None}, n=2)) == [6, 26]
    typed = cli("recommend", "--model", tmp_path / "model", "--rate=id:25", "--rate=id:5", "--json")
    assert ids(json.loads(typed))[0] == 6


@pytest.mark.usefixtures("each_exchange")
@pytest.mark.parametrize(
    "rows",
    [
        [(1, "a", 5, 10**9), (2, "b", 4, 10**9)],
        [(1, "a", 1), (1, "b", 1), (2, "a", 1.5)],
    ],
    ids=["no shared user", "no likes"],
)
def test_with_nothing_to_learn_from_a_list_holds_the_most_rated(build, rows):
    assert ids(build(rows).recommend_rows(2)) == sorted({"a", "b"} - {rows[-1][1]})
