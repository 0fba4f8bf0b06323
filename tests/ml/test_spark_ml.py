"""With Spark ML's own classes, and in its own example."""

import json
import re
from pathlib import Path

import numpy as np
import pyspark
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.feature import SQLTransformer
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder

from recsys_spark import RecsysError, evaluate, read_ratings, release
from recsys_spark.ml import NdcgEvaluator, Recommender
from scripts.checkout import ROOT

COLUMNS = {"user_column": "who", "item_column": "what"}


@pytest.mark.slow
@pytest.mark.processes
def test_sparks_als_example_runs_with_the_class_swapped(spark, capsys):
    home = Path(pyspark.__file__).parent
    source = (home / "examples/src/main/python/ml/als_example.py").read_text()
    source = source.replace("pyspark.ml.recommendation import ALS", "recsys_spark.ml import Recommender")
    source, n_swapped = re.subn(r"= ALS\(maxIter=5, regParam=0.01, ", "= Recommender(", source)
    source = source.replace('"data/', f'"{home}/data/').replace("spark.stop()", "")
    exec(source, {"__name__": "__main__"})
    printed = capsys.readouterr().out
    assert n_swapped == 1 and printed.count("recommendations|") == 4
    assert float(re.search(r"error = (\S+)", printed)[1]) < 1.4  # ALS has about 1.8 there


@pytest.mark.slow
@pytest.mark.processes
def test_the_notebook(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads((ROOT / "docs" / "from-als.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["ndcg"]["blend"] > names["ndcg"]["popular"]
    assert len(names["Model"].open("model").recommend(7)) == 10


@pytest.mark.slow
@pytest.mark.processes
def test_cross_validation_of_a_pipeline_chooses_by_ndcg_and_is_saved_whole(recommender, frame, tmp_path):
    recommender = recommender.copy().setRankCol("rank")
    pipeline = Pipeline(stages=[SQLTransformer(statement="SELECT * FROM __THIS__"), recommender])
    grid = ParamGridBuilder().addGrid(recommender.algorithm, ["popular", "blend"]).build()
    search = CrossValidator(
        estimator=pipeline, estimatorParamMaps=grid, evaluator=NdcgEvaluator(k=5), numFolds=2
    )
    search.save(str(tmp_path / "search"))
    best = CrossValidator.load(str(tmp_path / "search")).fit(frame)
    assert best.avgMetrics[1] > 1.5 * best.avgMetrics[0]

    best.save(str(tmp_path / "best"))
    loaded = CrossValidatorModel.load(str(tmp_path / "best"))
    assert isinstance(loaded.bestModel, PipelineModel) and loaded.getEvaluator().getK() == 5
    assert sorted(loaded.transform(frame).collect()) == sorted(best.transform(frame).collect())


def test_the_models_of_a_grid_are_those_of_separate_fits(recommender, frame):
    grid = [{recommender.halfLife: np.int64(0)}, {recommender.ratingCol: ""}, {recommender.halfLife: 9}]
    for at, shared in recommender.fitMultiple(frame, grid):
        alone = recommender.fit(frame, grid[at])
        assert shared.recommendForAllUsers(2).collect() == alone.recommendForAllUsers(2).collect()
        release(alone)


@pytest.mark.usefixtures("each_exchange")
def test_the_evaluators_agree_with_evaluate_and_with_a_plain_computation(
    spark, recommender, ratings, cli, tmp_path
):
    test = ratings.sample(frac=0.25, random_state=0)
    train = ratings[~ratings.index.isin(test.index) & (ratings.who != test.who.iloc[0])]
    test.iloc[0, 1:3] = "unknown film", 5
    frames = [spark.createDataFrame(part) for part in (train, test)]
    model = recommender.copy().setRankCol("rank").fit(frames[0])

    lists = {row.who: row.recommendations for row in model.recommendForUserSubset(frames[1], 10).collect()}
    discounts, per_user = 1 / np.log2(np.arange(10) + 2), []
    for user, liked in test[test.stars >= 4].groupby("who").what:
        per_user.append(
            discounts @ [row.what in set(liked) for row in lists[user]] / discounts[: len(liked)].sum()
        )
    scored = model.transform(frames[1])
    figures = evaluate(*frames, algorithms=["blend", "item-knn"], **COLUMNS).set_index(["task", "algorithm"])
    assert NdcgEvaluator().evaluate(scored) == pytest.approx(np.mean(per_user))
    assert figures.ndcg["ranking", "blend"] == pytest.approx(np.mean(per_user))
    assert figures.rmse["rating", "item-knn"] == pytest.approx(
        RegressionEvaluator(labelCol="stars").evaluate(scored)
    )

    train.to_csv(tmp_path / "train.csv", index=False)
    test.to_json(tmp_path / "test.jsonl", orient="records", lines=True)
    files = "--data", tmp_path / "train.csv", "--test", tmp_path / "test.jsonl", "--out", tmp_path
    printed = cli(
        "evaluate", *files, "--user-column", "who", "--item-column", "what", "--algorithms", "blend", "--json"
    )
    assert json.loads(printed)["results"][0]["ndcg"] == pytest.approx(np.mean(per_user))
    assert "unknown items, which no list can hold: 1" in cli.stderr
    release(model)


def test_a_test_part_that_cannot_be_scored_is_refused(frame):
    with pytest.raises(RecsysError, match="also a training rating"):
        evaluate(frame, frame.where("stars = 5"), **COLUMNS)
    with pytest.raises(RecsysError, match="No item of the test ratings"):
        evaluate(frame, frame.selectExpr("who", "length(what) AS what"), **COLUMNS)


def test_rmse_on_a_random_split_of_real_ratings(spark, real_data):
    ratings = read_ratings(spark, real_data / "ml-latest-small-2018")
    is_test = "pmod(hash(user_id, item_id), 5) = 0"
    model = Recommender().fit(ratings.where(f"NOT {is_test}"))
    assert RegressionEvaluator(labelCol="rating").evaluate(model.transform(ratings.where(is_test))) < 0.87
    release(model, ratings)
