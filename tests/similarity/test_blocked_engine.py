"""The blocked engine against brute force, with no Spark."""

import logging
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys_spark.registry import MEASURES
from recsys_spark.settings.similarity import NeighborSettings
from recsys_spark.similarity import blocked
from recsys_spark.similarity.gram import gram_matrix
from recsys_spark.similarity.kernels import panel, tile
from recsys_spark.similarity.listable import listable_items
from recsys_spark.similarity.neighbors import find_neighbors, find_user_neighbors, log_work
from tests.engine.in_process import collected, packed_rows
from tests.similarity.brute_force import assert_matches

SCALES = {
    "half stars": st.integers(1, 10).map(lambda n: n / 2),
    "tenths": st.integers(10, 127).map(lambda n: n / 10),
    "with zero": st.integers(0, 3),
    "negative": st.integers(-3, 3),
    "floats": st.integers(-9000, 90_000).map(lambda n: n / 997),
}


def neighbors(rows, n_slices=1, cores=1, task_memory=2**30, blocked=(), **options):
    packed = packed_rows(rows, n_slices, cores=cores, task_memory=task_memory)
    settings = NeighborSettings.parse({"shrinkage": 0, **options})
    return collected(find_neighbors(packed, settings, listable_items(packed.items, blocked, None)).table())


def listed(rows, item, **options):
    return [
        (r["neighbor_id"], r["score"], r["support"])
        for r in neighbors(rows, **options)
        if r["item_id"] == item
    ]


def only_loop(loop):
    """Make one inner loop look free, so that it does all the work."""
    return patch.object(tile, "PER_SCATTER_STEP", 1e9 if loop == "panel" else 0)


def random_rows(seed, n_users, n_items, n_rows, draw_rating):
    random = np.random.default_rng(seed)
    items = (n_items * random.random(n_rows) ** 2).astype(int)
    users = random.integers(n_users, size=n_rows)
    return list(zip(users.tolist(), items.tolist(), draw_rating(random, n_rows).tolist(), strict=True))


@st.composite
def small_ratings(draw):
    ids = st.integers(0, 11).map(draw(st.sampled_from([int, lambda n: f"id {n}", lambda n: n * 2**33 - 7])))
    rating = SCALES[draw(st.sampled_from(list(SCALES)))]
    return draw(st.lists(st.tuples(ids, ids, rating, st.integers(0, 2)), min_size=15, max_size=70))


@pytest.mark.parametrize("measure", MEASURES)
@given(
    rows=small_ratings(),
    options=st.fixed_dictionaries(
        {
            "weighting": st.sampled_from(["none", "none", "binary", "tfidf", "bm25"]),
            "top_k": st.sampled_from([1, 3, 20]),
            "min_ratings": st.integers(0, 3),
            "min_support": st.integers(0, 2),
            "shrinkage": st.sampled_from([0, 0, 2.5]),
        }
    ),
    n_slices=st.integers(1, 3),
    task_memory=st.sampled_from([2_000, 6_000, 2**30]),
    loop=st.sampled_from(["panel", "scatter"]),
    n_blocked=st.integers(0, 2),
)
def test_every_measure_matches_brute_force(measure, rows, options, n_slices, task_memory, loop, n_blocked):
    options = {**options, "measure": measure, "blocked": {row[1] for row in rows[:n_blocked]}}
    with only_loop(loop):
        table = neighbors(rows, n_slices, task_memory=task_memory, **options)
    assert_matches(table, rows, **options)


@pytest.mark.parametrize("loop", ["panel", "scatter"])
@pytest.mark.parametrize("measure", ["cosine", "euclidean", "rp3beta"])
def test_many_panels_spans_and_parts(measure, loop):
    rows = random_rows(1, 400, 300, 1500, lambda random, n: random.integers(1, 11, n) / 2)
    options = {
        "measure": measure,
        "top_k": 5,
        "min_support": int(measure != "euclidean"),
        "blocked": {0, 299},
    }
    small_panels = patch.multiple(panel, PANEL_BYTES=30_000, PARTIAL_SUMS_BYTES=200_000)
    with only_loop(loop), small_panels, patch.object(blocked, "LEAST_TASK_NANOSECONDS", 1):
        table = neighbors(rows, n_slices=3, cores=3, **options)
    assert_matches(table, rows, **options)


@pytest.mark.parametrize("measure", ["cosine", "pearson"])
def test_sums_past_sixteen_bits_stay_exact(measure):
    rows = random_rows(2, 3000, 4, 9000, lambda random, n: random.integers(120, 128, n) / 10)
    with only_loop("panel"):
        assert_matches(neighbors(rows, measure=measure), rows, top_k=100, measure=measure)


def test_the_table_is_the_same_for_any_row_order_and_cut():
    rows = random_rows(3, 60, 200, 1500, lambda random, n: random.integers(1, 3, n))
    by_rank = lambda table: sorted(table, key=lambda row: (row["item_id"], row["rank"]))  # noqa: E731
    assert by_rank(neighbors(rows, top_k=7)) == by_rank(neighbors(rows[::-1], 4, 2, 50_000, top_k=7))


def test_an_item_rated_only_zero_has_no_cosine():
    assert neighbors([("u1", "A", 0), ("u2", "A", 0), ("u1", "B", 4), ("u2", "B", 5)]) == []


def test_one_shared_rater_is_not_a_score_of_one():
    rows = [(u, "A", r) for u, r in enumerate([5, 4, 5])] + [(u, "B", r) for u, r in enumerate([4, 5, 4])]
    (b, c) = listed([*rows, (0, "C", 1)], "A")
    assert (b, c) == (("B", pytest.approx(0.97823, abs=1e-5), 3), ("C", pytest.approx(0.61546, abs=1e-5), 1))


@pytest.mark.parametrize("constant", [3.3, 2.7, 1 / 3, 1e6 + 0.1])
def test_a_constant_side_has_no_correlation(constant):
    rows = [(u, "A", constant) for u in range(3)] + [(u, "B", u + 1) for u in range(3)] + [(9, "A", 1)]
    assert neighbors(rows, measure="pearson") == []


def test_pearson_uses_only_the_shared_raters():
    rows = [(u, "A", u) for u in (1, 2, 3, 4)] + [(u, "B", u) for u in (1, 2, 3)]
    assert listed(rows, "A", measure="pearson") == [("B", 1.0, 3)]


def test_llr_is_mahouts():
    rows = [(u, item, 1) for u in range(10) for item in "AB"] + [(u, "C", 1) for u in range(10, 20)]
    assert listed(rows, "A", measure="llr") == [("B", pytest.approx(27.72589), 10)]


def test_an_account_that_rates_everything_is_exact_and_named(caplog):
    rows = random_rows(4, 80, 150, 400, lambda random, n: random.integers(1, 6, n))
    rows += [(777, item, 3) for item in range(150)]
    assert_matches(neighbors(rows, task_memory=100_000, top_k=4), rows, top_k=4, measure="cosine")
    with caplog.at_level(logging.INFO):
        log_work(packed_rows(rows), NeighborSettings())
    assert "User 777 has 150 ratings and causes 9" in caplog.text


def test_user_neighbors_are_the_item_neighbors_of_the_transpose():
    rows = random_rows(5, 30, 40, 300, lambda random, n: random.integers(1, 6, n))
    lists = find_user_neighbors(packed_rows(rows, 2), NeighborSettings(top_k=4, shrinkage=0))
    table = [row | {"item_id": row["user_id"]} for row in collected(lists.table())]
    assert_matches(table, [(item, user, rating) for user, item, rating in rows], top_k=4, measure="cosine")


def test_the_gram_matrix_is_the_plain_product():
    rows = random_rows(6, 50, 40, 500, lambda random, n: random.integers(1, 6, n))
    packed = packed_rows(rows, 2, task_memory=20_000)
    rated = np.zeros((50, 40))
    rated[tuple(np.array(rows)[:, :2].T)] = 1
    head = rated[:, packed.item_ids.to_numpy()[:25]]
    np.testing.assert_array_equal(gram_matrix(packed, 25), head.T @ head)


def test_narrow_and_wide_pieces_keep_every_value():
    rows = [(1, 1, 0.5, 2_000), (1, 2, 4.0, 1_000), (2**40, 1, 3.3, 1_001), (1, 1, 0.25, 1_999)]
    (users,) = packed_rows(rows).collect("", lambda users: users)
    found = zip(*users.to_table().select([0, 1, 2]).to_pydict().values(), users.timestamp, strict=True)
    assert sorted(found) == sorted(rows[:3])
