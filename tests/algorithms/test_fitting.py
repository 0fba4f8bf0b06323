"""The blend's and EASE's weights, against dense algebra and plain loops."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from recsys_spark.algorithms import low_rank, regression
from recsys_spark.algorithms.ease import ease_weights
from recsys_spark.algorithms.likes import LEVELS, total_likes
from recsys_spark.algorithms.regression import FOLLOW_UNIT, NEARNESS, RIDGE, WINDOW, regress
from tests.engine.in_process import packed_rows

L2 = 10


def purchases(seed, n_users=40, n_items=30, n_times=25):
    """(user, item, 1, time) rows with many equal times, and some histories longer than the window."""
    random = np.random.default_rng(seed)
    return [
        (user, int(item), 1.0, 1_600_000_000_000 + 1000 * int(random.integers(n_times)))
        for user in range(n_users)
        for item in random.choice(n_items, random.integers(1, n_items), replace=False)
    ]


def fitted(packed, follow_weight):
    return regress(packed, total_likes(packed), 0.25, L2, follow_weight).toarray()


def plain_regression(rows, item_ids, follow_weight):
    position = {item: at for at, item in enumerate(item_ids)}
    times = np.full((max(row[0] for row in rows) + 1, len(position)), np.nan)
    for user, item, _, time in rows:
        times[user, position[item]] = time
    bought = ~np.isnan(times)
    likes = bought.sum(axis=0)
    values = np.rint(LEVELS * bought * bought.sum(axis=1, keepdims=True) ** -0.125)
    values /= np.linalg.norm(values, axis=0)
    cosines = values.T @ values

    follows = np.zeros_like(cosines)
    for own in times:
        # Ratings of one moment share the middle of their places.
        place = {a: (own < own[a]).sum() + (own == own[a]).sum() / 2 for a in np.flatnonzero(~np.isnan(own))}
        for source in place:
            for target in place:
                if 0 < (steps := place[target] - place[source]) <= WINDOW:
                    follows[source, target] += NEARNESS[int(2 * steps)] / FOLLOW_UNIT
    wanted = cosines + follow_weight * follows / np.sqrt(np.outer(likes + 1, likes + 1))

    weights = np.zeros_like(cosines)
    for target in range(len(likes)):
        others = [a for a in np.flatnonzero(wanted[:, target]) if a != target]
        gram = cosines[np.ix_(others, others)] + np.diag(RIDGE + L2 / likes[others])
        weights[others, target] = np.linalg.solve(gram, wanted[others, target])
    return weights


@given(st.integers(0, 1000), st.sampled_from([0, 2]))
def test_each_item_is_a_ridge_regression_on_the_others(seed, follow_weight):
    rows = purchases(seed)
    packed = packed_rows(rows)
    expected = plain_regression(rows, packed.item_ids.to_pylist(), follow_weight)
    # The kernel stops after a few steps of conjugate gradients.
    np.testing.assert_allclose(fitted(packed, follow_weight), expected, atol=0.02 * expected.max())


def test_the_weights_do_not_depend_on_slices_cores_or_the_order_of_rows(monkeypatch):
    monkeypatch.setattr(regression, "NEIGHBORS", 8)
    monkeypatch.setattr(regression, "CANDIDATES", 10)
    monkeypatch.setattr(regression, "TARGETS_AT_A_TIME", 4)
    rows = purchases(1)
    whole = fitted(packed_rows(rows), 2)
    assert (np.count_nonzero(whole, axis=0) == 10).all()
    np.testing.assert_array_equal(fitted(packed_rows(rows[::-1], n_slices=5, cores=3), 2), whole)


def test_both_exchanges_give_the_same_weights(exchange):
    rows = purchases(2)
    np.testing.assert_array_equal(fitted(packed_rows(rows, 3, exchange), 2), fitted(packed_rows(rows), 2))


def test_of_items_with_one_time_none_follows_another():
    packed = packed_rows(purchases(3, n_times=1))
    np.testing.assert_array_equal(fitted(packed, 2), fitted(packed, 0))


def test_the_low_rank_term_finds_groups_of_items():
    random = np.random.default_rng(0)
    rows = [
        (user, user % 2 * 125 + int(item), 1.0)
        for user in range(600)
        for item in random.choice(125, 20, replace=False)
    ]
    packed = packed_rows(rows, 2)
    factors, group = low_rank.item_factors(packed), packed.item_ids.to_numpy() // 125
    products = low_rank.products(factors, csr_array((250, 250)), total_likes(packed)).toarray()
    sources, targets = products.nonzero()
    assert len(sources) >= 250 * (low_rank.EXTRA_TARGETS - 1)
    assert (group[sources] == group[targets]).all()
    assert products[sources, targets] == pytest.approx((factors @ factors.T)[sources, targets], abs=1e-6)


def test_ease_is_a_ridge_regression_of_each_item_on_the_others():
    rated = (np.random.default_rng(0).random((60, 8)) < 0.4).astype(np.float32)
    weights = ease_weights(rated.T @ rated, l2=5)
    for item in range(8):
        others = np.delete(rated, item, axis=1)
        expected = np.linalg.solve(others.T @ others + 5 * np.eye(7), others.T @ rated[:, item])
        assert weights[:, item] == pytest.approx(np.insert(expected, item, 0), abs=1e-5)
