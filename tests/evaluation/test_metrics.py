import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from recsys_spark.evaluation.metrics import ranking_metrics, with_interval
from recsys_spark.evaluation.search import coordinate_search

ITEMS = st.integers(0, 14)


@given(
    truth=st.sets(ITEMS, min_size=1), listed=st.lists(ITEMS, unique=True, min_size=1), k=st.integers(1, 10)
)
def test_metrics_agree_with_trec_eval(truth, listed, k):
    hits = np.array([[rank < len(listed) and listed[rank] in truth for rank in range(k)]])
    ours = {name: values.item() for name, values in ranking_metrics(hits, np.array([len(truth)])).items()}

    names = {
        "ndcg": "ndcg_cut",
        "precision": "P",
        "recall": "recall",
        "map": "map_cut",
        "hit_rate": "success",
    }
    scorer = pytrec_eval.RelevanceEvaluator(
        {"u": {str(item): 1 for item in truth}}, {f"{name}.{k}" for name in names.values()}
    )
    scored = scorer.evaluate({"u": {str(item): -float(rank) for rank, item in enumerate(listed)}})["u"]
    theirs = {name: scored[f"{trec_name}_{k}"] for name, trec_name in names.items()}
    theirs["map"] *= len(truth) / min(len(truth), k)  # trec_eval divides by all relevant items, even past k
    assert ours == pytest.approx(theirs)


def test_a_user_with_no_list_counts_as_zero():
    hits = np.array([[True, True], [False, False]])
    assert with_interval("map", ranking_metrics(hits, np.array([4, 1]))["map"])["map"] == 0.5


def test_the_interval_is_about_two_standard_errors_wide_on_each_side():
    values = np.random.default_rng(0).normal(3, 1, 400)
    figures = with_interval("x", values)
    assert figures["x"] == pytest.approx(values.mean())
    assert figures["x"] - figures["x_low"] == pytest.approx(1.96 / 20, rel=0.15)
    assert figures["x_high"] - figures["x"] == pytest.approx(1.96 / 20, rel=0.15)


def test_the_search_takes_a_real_gain_and_ignores_a_lucky_one():
    noise = np.tile([-1.0, 1.0], 50)

    def score(point):
        return 0.5 * point["real"] + point["lucky"] * (noise + 0.05)

    assert coordinate_search({"real": 0, "lucky": 0}, {"lucky": [1], "real": [-1, 1, 2]}, score, 1.5) == {
        "real": 2,
        "lucky": 0,
    }
