"""`evaluate` and `tune`, through the commands."""

import json
import math
import tomllib

import numpy as np
import pandas as pd
import pytest

from recsys_spark import Model
from recsys_spark.errors import DataError, SettingsError


def evaluated(cli, *arguments):
    results = json.loads(cli("evaluate", "--json", *arguments))["results"]
    return {(row["task"], row["algorithm"]): row for row in results}


def write_ratings(path, item_of):
    random = np.random.default_rng(0)
    rows = [
        (user, item, random.choice([3, 4, 5]), 10**9 + 60 * step)
        for user in range(150)
        for step, item in enumerate(item_of(random))
    ]
    pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"]).to_csv(path, index=False)
    return path


@pytest.fixture
def series(tmp_path):
    """Everyone watches ten episodes in order, from a random start."""
    return write_ratings(tmp_path / "series.csv", lambda random: (random.integers(100) + np.arange(10)) % 100)


def test_unknown_users_and_items_fall_back_and_are_counted(spark, cli, tmp_path):
    rows = "u1,A,4,1\nu1,B,2,2\nu2,A,5,3\nu2,B,3,4\nu3,A,4,5\n"
    (tmp_path / "ratings.csv").write_text("user,item,rating,timestamp\n" + rows)
    options = ("--split", "time", "--test-share", 0.4, "--algorithms", "item-knn,als", "--als-iterations", 2)
    results = evaluated(cli, "--data", tmp_path / "ratings.csv", "--out", tmp_path / "model", *options)

    for algorithm in ("baseline", "item-knn", "als"):
        assert math.isfinite(results["rating", algorithm]["rmse"])
        assert results["rating", algorithm]["fallbacks"] == 1
    assert not (tmp_path / "model").exists()


def test_nothing_leaks_so_noise_cannot_be_predicted(spark, cli, tmp_path):
    noise = write_ratings(tmp_path / "noise.csv", lambda random: random.choice(1000, 20, replace=False))
    options = ("--split", "random", "--algorithms", "blend,item-knn,user-knn")
    results = evaluated(cli, "--data", noise, "--out", tmp_path / "model", *options)
    assert (
        max(row["recall"] for (task, _), row in results.items() if task == "ranking") < 0.04
    )  # chance: 0.01


def test_evaluate_adds_its_figures_to_the_model_and_changes_nothing_else(spark, cli, series, tmp_path):
    out = tmp_path / "model"
    cli("neighbors", "--data", series, "--out", out)
    before = Model.open(out).run.manifest
    printed = cli("evaluate", "--out", out, "--algorithms", "blend,popular")
    after = Model.open(out).run

    assert {
        name: table for name, table in after.manifest.tables.items() if name != "evaluation"
    } == before.tables
    assert after.manifest.figures == before.figures
    rows = after.read("evaluation").to_pandas().set_index(["task", "algorithm"])
    blend = rows.loc["ranking", "blend"]
    assert blend.ndcg_high > blend.ndcg > blend.ndcg_low > 0.7 > 0.2 > rows.ndcg["ranking", "popular"]
    assert rows.hit_rate["neighbors", "ratings"] > 0.9
    assert f"{blend.ndcg:.4f}" in printed


@pytest.mark.slow
@pytest.mark.processes
def test_tune_writes_a_config_that_build_takes(spark, cli, series, tmp_path):
    config, out = tmp_path / "tuned.toml", tmp_path / "model"
    cli("tune", "--data", series, "--out", out, "--to", config, "--weighting", "none", "--shrinkage", 7)
    tuned = tomllib.loads(config.read_text())
    assert (tuned["algorithm"], tuned["shrinkage"]) == ("blend", 7)

    cli("build", "--config", config, "--out", out)
    built_with = Model.open(out).run.manifest.settings
    assert all(built_with[key.replace("-", "_")] == value for key, value in tuned.items())


def test_a_split_that_leaves_nothing_to_test_is_explained(spark, cli, tmp_path):
    (tmp_path / "events.csv").write_text("user,item\nu1,A\nu1,B\nu2,A\n")
    source = ("--data", tmp_path / "events.csv", "--out", tmp_path / "model")
    with pytest.raises(DataError, match="holds out nothing"):
        cli("evaluate", *source)
    with pytest.raises(SettingsError, match="needs the ratings' times"):
        cli("evaluate", *source, "--split", "time")


@pytest.mark.parametrize(
    ("edition", "popular", "floor"),
    [("2018", 0.0738, 0.117), pytest.param("2016", 0.0632, 0.129, marks=pytest.mark.slow)],
)
def test_the_default_recommender_leads_on_movielens(spark, cli, real_data, tmp_path, edition, popular, floor):
    data = real_data / f"ml-latest-small-{edition}"
    results = evaluated(
        cli, "--data", data, "--out", tmp_path / "model", "--algorithms", "blend,item-knn,popular"
    )
    assert results["ranking", "popular"]["ndcg"] == pytest.approx(popular, abs=5e-4)  # computed with pandas
    assert results["ranking", "blend"]["ndcg"] >= floor
    assert results["rating", "item-knn"]["rmse"] < results["rating", "baseline"]["rmse"] < 0.92
