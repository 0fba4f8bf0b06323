"""Answers computed with pandas and scikit-learn on public data, through the command line."""

import json
from pathlib import Path

import pandas as pd
import pytest

from recsys_spark import Model
from recsys_spark.store.runs import current_run

CONF = Path(__file__).parents[2] / "conf"
PLAIN = ["--shrinkage", 0, "--min-support", 1]


@pytest.fixture
def model(spark, tmp_path):
    return tmp_path / "model"


def similar(cli, model, *which, n=5):
    return json.loads(cli("similar", *which, "--model", model, "--json", "-n", n))


@pytest.mark.parametrize(
    ("year", "options", "item", "expected"),
    [
        (2016, ["--config", CONF / "pearson.toml"], 356,
         [(5299, 0.626240, 43), (4995, 0.575922, 91), (2268, 0.555206, 56), (30707, 0.545638, 55)]),
        (2018, ["--config", CONF / "pearson.toml", "--min-ratings", 50], 260,
         [(1196, 0.777970, 190), (1210, 0.734230, 175), (457, 0.482078, 97), (63082, 0.479859, 43)]),
        (2018, ["--config", CONF / "also-liked.toml"], 260,
         [(1196, 0.777970, 190), (1210, 0.734230, 175), (68157, 0.448799, 54), (1291, 0.410916, 121)]),
        (2018, ["--config", CONF / "cosine-ml-25m.toml", "--min-ratings", 1], 1,
         [(3114, 0.572601, 81), (480, 0.565637, 132), (780, 0.564262, 122), (260, 0.557388, 134)]),
    ],
)  # fmt: skip
def test_recipes(cli, real_data, model, year, options, item, expected):
    cli("neighbors", "--data", real_data / f"ml-latest-small-{year}", "--out", model, *options)
    rows = similar(cli, model, "--id", item, n=4)
    assert [(row["item_id"], round(row["score"], 6), row["support"]) for row in rows] == expected


def test_euclidean_recipe(cli, real_data, model):
    data = real_data / "ml-latest-small-2018"
    cli("neighbors", "--data", data, "--out", model, "--config", CONF / "euclidean-knn.toml")
    distances = {row["item_id"]: round(1 / row["score"] - 1, 6) for row in similar(cli, model, "--id", 1)}
    assert distances == {648: 51.667204, 780: 51.686555, 1073: 52.206321, 34: 52.428523, 1265: 52.464274}


def test_euclidean_recipe_on_the_real_ml_25m(cli, real_data, model):
    if not (real_data / "ml-25m").exists():
        pytest.skip("RECSYS_TEST_DATA holds no ml-25m")
    cli("neighbors", "--data", real_data / "ml-25m", "--out", model, "--config", CONF / "euclidean-knn.toml")
    assert {row["item_id"] for row in similar(cli, model, "--id", 1)} == {3114, 648, 780, 1073, 2355}
    assert {row["item_id"] for row in similar(cli, model, "--id", 4993)} == {5952, 7153, 6539, 5349, 4306}


@pytest.mark.parametrize(("measure", "matrix"), [("jaccard", "sim_jac1.csv"), ("lift", "sim_lift1.csv")])
def test_sar_matrices(cli, real_data, model, measure, matrix):
    events = real_data / "sar" / "demoUsage.csv"
    cli("neighbors", "--data", events, "--out", model, "--measure", measure, "--top-k", 1000, *PLAIN)
    table = current_run(model).read("neighbors").to_pandas().set_index(["item_id", "neighbor_id"])
    scale = pd.read_csv(events).userId.nunique() if measure == "lift" else 1
    for column, file, factor in ("score", matrix, scale), ("support", "sim_count1.csv", 1):
        cells = pd.read_csv(real_data / "sar" / file, index_col=0).stack()
        expected = {pair: factor * value for pair, value in cells.items() if value and pair[0] != pair[1]}
        assert table[column].to_dict() == pytest.approx(expected, rel=1e-6)


def test_word_counts_on_imdb(cli, real_data, model):
    catalog = real_data / "imdb-5000" / "movie_metadata.csv"
    cli("content", "--items", catalog, "--out", model, "--config", CONF / "imdb-word-counts.toml")
    scores = lambda title, n: [(r["title"], round(r["score"], 6)) for r in similar(cli, model, title, n=n)]  # noqa: E731
    assert scores("The Dark Knight", 2) == [("Batman Begins", 0.639010), ("The Dark Knight Rises", 0.522233)]
    assert scores("Toy Story", 3) == [
        ("Toy Story 2", 0.866667),
        ("A Bug's Life", 0.733333),
        ("Toy Story 3", 0.716115),
    ]


def test_bought_together(cli, real_data, model):
    cli(
        "neighbors",
        "--data",
        real_data / "online-retail",
        "--out",
        model,
        "--config",
        CONF / "bought-together.toml",
    )
    events = pd.concat(
        pd.read_csv(file, dtype={"InvoiceNo": str}) for file in real_data.glob("online-retail/*.csv")
    )
    invoices = events[events.Quantity > 0].groupby("StockCode").InvoiceNo.agg(set)
    (best,) = similar(cli, model, "white hanging heart t-light holder", n=1)
    assert best["support"] == len(invoices["85123A"] & invoices[best["item_id"]])
    assert best["title"] == "RED HANGING HEART T-LIGHT HOLDER"
    listed = set(Model.open(model).run.read("neighbors")["neighbor_id"].to_pylist())
    assert len(invoices["POST"]) > 20 and not listed & {"POST", "DOT", "M"}
