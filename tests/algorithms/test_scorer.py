import threading

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from recsys_spark.algorithms import lists as lists_module
from recsys_spark.algorithms.history_weighting import HistoryWeighting
from recsys_spark.algorithms.item_knn import ItemKnn
from recsys_spark.algorithms.lists import ListRules, make_lists, user_batches, varied
from recsys_spark.algorithms.reasons import Reason
from recsys_spark.algorithms.trends import Trends
from recsys_spark.algorithms.variety import ALIKE_FROM, Features
from recsys_spark.inputs.scale import RatingScale
from recsys_spark.matrix.histories import Histories
from recsys_spark.matrix.item_weights import ItemWeights

STARS = RatingScale(0.5, 5, explicit=True)


def random_world(seed, n_users, n_items):
    """Weights are multiples of 1/4, so that ties and exact cancellations are common."""
    random = np.random.default_rng(seed)
    dense = random.integers(-2, 5, (n_items, n_items)) / 4 * (random.random((n_items, n_items)) < 0.4)
    sources, targets = dense.nonzero()
    links = ItemWeights.sorted(
        np.searchsorted(sources, np.arange(n_items + 1)), targets, dense[sources, targets]
    )
    users, items = (random.random((n_users, n_items)) < 0.3).nonzero()
    histories = Histories.arrange(
        pa.array(range(n_users)),
        np.searchsorted(users, np.arange(n_users + 1)),
        items,
        random.choice([-1.0, 0, 1, 3], len(items)),
        random.integers(0, 4, len(items)) * 1000,
    )
    return dense, links, histories, random.random(n_items) < 0.8


def random_features(seed, n_items):
    random = np.random.default_rng(seed)
    dense = random.random((n_items, 12)) * (random.random((n_items, 12)) < 0.2)
    dense /= np.maximum(np.linalg.norm(dense, axis=1, keepdims=True), 1e-9)
    sparse = csr_array(dense)
    return dense, Features(sparse.indptr.astype(np.int64), sparse.indices.astype(np.int32), sparse.data)


def lists_of(recommender, histories, n, allowed, count=0, **options):
    trends = Trends.timeless(np.full(len(allowed), count))
    return make_lists(recommender, histories, n, ListRules(allowed, trends, **options))


@given(seed=st.integers(0, 10**6), n_items=st.integers(1, 25), n=st.integers(1, 30))
def test_lists_are_the_top_of_a_plain_matrix_product(seed, n_items, n):
    dense, links, histories, allowed = random_world(seed, 6, n_items)
    weighting = HistoryWeighting(RatingScale(1, 3, explicit=False), half_life=0)
    lists = lists_of(ItemKnn(weighting, links), histories, n, allowed)

    for user in range(6):
        own = histories.between(user, user + 1)
        weights, rows = weighting.weights(own)[:, None], dense[own.item_idx]
        gains = np.where((weights < 0) & (rows < 0), 0, weights * rows)
        scores = gains.sum(axis=0)
        open_items = [item for item in range(n_items) if allowed[item] and item not in own.item_idx]
        expected = sorted(open_items, key=lambda item: (-scores[item], item))[:n]
        span = slice(*lists.indptr[user : user + 2])
        assert lists.item_idx[span].tolist() == expected
        assert lists.score[span].tolist() == scores[expected].tolist()
        causes = [own.item_idx[gains[:, item].argmax()] if scores[item] > 0 else -1 for item in expected]
        assert lists.because_idx[span].tolist() == causes
        assert ((lists.reason[span] == Reason.POPULAR) == (scores[expected] <= 0)).all()


@given(seed=st.integers(0, 10**6), n=st.integers(1, 30), diversity=st.floats(0.01, 1))
def test_diversity_is_the_obvious_greedy_choice(seed, n, diversity):
    vectors, features = random_features(seed, 20)
    scores = np.random.default_rng(seed).random(20) + 0.01
    found = varied(np.arange(20), scores, n, diversity, features)
    likeness, chosen, expected = np.minimum(vectors @ vectors.T / ALIKE_FROM, 1), [], []
    for _ in range(min(n, 20)):
        n_alike = likeness[chosen].sum(axis=0)
        lowered = scores * (1 - 0.99 * diversity) ** (n_alike * np.maximum(n_alike - 1, 1))
        lowered[chosen] = -1
        chosen.append(lowered.argmax())
        expected.append((lowered.argmax(), lowered.max()))
    assert pytest.approx(np.array(expected)) == np.array(found).T


@given(seed=st.integers(0, 10**6), n=st.integers(1, 30))
def test_seen_include_merges_the_other_two_lists(seed, n):
    _, links, histories, allowed = random_world(seed, 6, 20)
    recommender = ItemKnn(HistoryWeighting(RatingScale(1, 3, explicit=False), half_life=2), links)
    for user in np.flatnonzero(np.diff(histories.indptr)):
        own = histories.between(user, user + 1)
        new, again, both = (
            lists_of(recommender, own, length, allowed, 5, seen=seen)
            for seen, length in (("exclude", 20), ("only", 20), ("include", n))
        )
        assert set(again.item_idx) == set(own.item_idx[(own.rating > 0) & allowed[own.item_idx]])
        assert (again.reason == Reason.SEEN).all() and (again.because_idx == -1).all()
        scored = np.where(new.reason == Reason.POPULAR, np.minimum(new.score, 0), new.score)
        rows = [*zip(-scored, new.item_idx, new.because_idx, strict=True)]
        rows += zip(-again.score, again.item_idx, again.because_idx, strict=True)
        assert [*zip(both.item_idx, both.because_idx, strict=True)] == [row[1:] for row in sorted(rows)[:n]]


@pytest.mark.parametrize(
    ("scale", "options"),
    [
        (STARS, {}),
        (RatingScale(1, 3, explicit=False), {}),
        (STARS, {"count": 5, "seen": "include", "diversity": 0.5, "features": random_features(0, 150)[1]}),
    ],
)
def test_compiled_batches_equal_single_users_in_plain_python_to_the_bit(monkeypatch, scale, options):
    _, links, histories, allowed = random_world(1, 80, 150)
    recommender = ItemKnn(HistoryWeighting(scale, half_life=3), links)
    monkeypatch.setattr(lists_module, "_compiled", threading.Event())
    singles = [
        lists_of(recommender, histories.between(user, user + 1), 12, allowed, **options) for user in range(80)
    ]
    lists_module.load_compiled_scorer()
    monkeypatch.setattr(lists_module, "ROWS_PER_BATCH", 1000)
    batches = [lists_of(recommender, block, 12, allowed, **options) for block in user_batches(histories, 12)]

    assert 1 < len(batches) < 80
    for column in ("item_idx", "score", "reason", "because_idx", "amount"):
        one, other = (
            np.concatenate([getattr(part, column) for part in parts]) for parts in (singles, batches)
        )
        assert one.tolist() == other.tolist()
