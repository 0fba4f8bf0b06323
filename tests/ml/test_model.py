import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

from recsys_spark import Model, RecsysError, release
from recsys_spark.ml import Recommender, RecommenderModel, histories

FIRST_USER = 2**40


def lists_in(frame):
    return {row[0]: [tuple(entry) for entry in row.recommendations] for row in frame.collect()}


def looked_up(folder, user, n, **filters):
    rows = Model.open(folder).recommend(user, n=n, **filters)
    return [(row.item_id, pytest.approx(row.score, rel=1e-6)) for row in rows.itertuples()]


def test_a_saved_model_is_what_build_makes(ratings, saved, cli, tmp_path):
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    cli(
        "build",
        "--data",
        tmp_path,
        "--user-column",
        "who",
        "--item-column",
        "what",
        "--out",
        tmp_path / "built",
    )
    ours, built = Model.open(saved).run, Model.open(tmp_path / "built").run
    assert ours.manifest.tables.keys() == built.manifest.tables.keys()
    for name in built.manifest.tables:
        assert ours.read(name) == built.read(name), name


def test_lists_have_the_shape_of_als_and_equal_the_look_ups(model, saved):
    lists = model.recommendForAllUsers(5, exclude=["film 3"], min_ratings=15)
    assert lists.dtypes == [("who", "bigint"), ("recommendations", "array<struct<what:string,rating:float>>")]
    found = lists_in(lists)
    assert len(found) == 90
    for user in list(found)[::9]:
        assert found[user] == looked_up(saved, user, 5, exclude=["film 3"], min_ratings=15)


def test_a_subset_has_one_list_for_each_user_known_or_not(spark, model, saved):
    users = spark.createDataFrame([(FIRST_USER,), (FIRST_USER,), (7,), (None,)], "who long")
    lists = model.recommendForUserSubset(users, 3)
    assert lists.count() == 3
    assert lists_in(lists) == {user: looked_up(saved, user, 3) for user in (FIRST_USER, 7, None)}


@pytest.mark.parametrize("algorithm", ["blend", "als", "user-knn", "popular"])
def test_scores_and_ranks_agree_with_the_lists(recommender, frame, algorithm):
    model = recommender.fit(frame, {recommender.algorithm: algorithm, recommender.alsIterations: 2})
    listed = model.recommendForAllUsers(3).selectExpr("who", "posexplode(recommendations)")
    rows = model.setRankCol("rank").transform(listed.select("who", "pos", "col.*")).toPandas()
    assert len(rows) == 270 and (rows["rank"] == rows.pos + 1).all()
    assert rows.score.tolist() == pytest.approx(rows.rating.tolist(), rel=1e-4)
    release(model)


def test_transform_keeps_every_row_and_column(spark, model, ratings):
    pairs = [(FIRST_USER, "film 3"), (FIRST_USER, "film 3"), (1, "film 3"), (FIRST_USER, "new"), (None, None)]
    rows = [(*pair, at, Vectors.dense([at]), {"a": [at]}) for at, pair in enumerate(pairs)]
    given = spark.createDataFrame(rows, ["who", "what", "user", "a.vector", "history"])
    given = given.withMetadata("user", {"kept": True})
    result = model.transform(given)
    assert result.schema.fields[:5] == given.schema.fields and result.columns[5:] == ["score", "prediction"]
    found = sorted(result.collect(), key=lambda row: row.user)
    assert [tuple(row)[:5] for row in found] == rows
    assert found[0].score == found[1].score
    (popular,) = model.recommendForUserSubset(given.where("who = 1"), 1, only=["film 3"]).collect()
    assert [row.score for row in found[2:]] == [pytest.approx(popular.recommendations[0].rating), 0, 0]
    assert all(1 <= row.prediction <= 5 for row in found)
    assert found[4].prediction == pytest.approx(ratings.stars.mean())


def test_a_users_rows_may_span_any_number_of_batches(spark, model, frame, monkeypatch):
    whole = sorted(model.transform(frame).collect())
    monkeypatch.setattr(histories, "BYTES_AT_A_TIME", 1)
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 7)
    try:
        assert sorted(model.transform(frame).collect()) == whole
    finally:
        spark.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")


def test_ids_of_another_type_are_matched_by_value(spark, model):
    scores = [
        model.transform(spark.createDataFrame([(user, " film 3")], ["who", "what"])).first().score
        for user in (FIRST_USER, str(FIRST_USER), float(FIRST_USER), FIRST_USER + 0.5, "nobody")
    ]
    assert scores[0] == scores[1] == scores[2] != scores[3] == scores[4]


def test_an_items_users_are_those_who_score_it_highest(spark, model, frame, ratings):
    unseen = frame.select("who").distinct().crossJoin(frame.select("what").distinct())
    scores = model.transform(unseen.join(frame, ["who", "what"], "anti")).toPandas()
    found = lists_in(model.recommendForAllItems(4))
    assert len(found) == 60
    for item, rows in scores.groupby("what"):
        best = rows.nlargest(4, "score")
        assert found[item] == list(zip(best.who, map(pytest.approx, best.score), strict=True))

    subset = lists_in(
        model.recommendForItemSubset(spark.createDataFrame([("film 3",), ("new",)], ["what"]), 4)
    )
    most_active = ratings.groupby("who").size().nlargest(4).index
    assert subset == {"film 3": found["film 3"], "new": [(user, 0) for user in most_active]}


@pytest.mark.usefixtures("each_exchange")
def test_a_loaded_model_answers_and_saves_as_the_fitted_one(model, frame, saved, tmp_path):
    loaded = RecommenderModel.load(str(saved))
    assert (loaded.uid, loaded.getItemCol()) == (model.uid, "what")
    assert sorted(loaded.transform(frame).collect()) == sorted(model.transform(frame).collect())
    assert sorted(loaded.similarItems(3).collect()) == sorted(model.similarItems(3).collect())
    loaded.save(str(tmp_path))
    assert lists_in(loaded.recommendForAllUsers(3))[FIRST_USER] == looked_up(tmp_path, FIRST_USER, 3)
    release(loaded)
    with pytest.raises(RecsysError, match="released"):
        loaded.recommendForAllUsers(3)


def test_a_built_model_loads_with_its_catalog_and_its_blocked_items(spark, cli, tmp_path):
    (tmp_path / "blocked.txt").write_text("65")
    cli("build", "--exclude", tmp_path / "blocked.txt", "--out", tmp_path / "built")
    model, built = RecommenderModel.load(str(tmp_path / "built")), Model.open(tmp_path / "built")
    lists = lists_in(model.recommendForAllUsers(5, genre="action"))
    assert lists[7] == looked_up(tmp_path / "built", 7, 5, genre="action")
    assert 65 not in {item for entries in lists.values() for item, _ in entries}
    similar = model.similarItems(3).where("item_id = 70").toPandas()
    assert similar.neighbor_id.tolist() == built.similar(id=70, n=3).item_id.tolist()
    assert (
        model.transform(spark.createDataFrame([(7, lists[7][0][0])], ["userId", "movieId"])).first().score > 0
    )

    model.save(str(tmp_path / "copy"))
    pd.testing.assert_frame_equal(Model.open(tmp_path / "copy").similar(id=70), built.similar(id=70))
    assert Model.open(tmp_path / "copy").run.manifest.exclusions == built.run.manifest.exclusions
    release(model)


def test_saving_over_a_model_is_a_new_build_that_later_jobs_can_use(model, cli, tmp_path):
    model.save(str(tmp_path))
    with pytest.raises(RecsysError, match="overwrite"):
        model.save(str(tmp_path))
    model.write().overwrite().save(str(tmp_path))
    cli("recommend-all", "--out", tmp_path)
    with pytest.raises(RecsysError, match="fitted to a DataFrame"):
        cli("build", "--out", tmp_path)
    run = Model.open(tmp_path).run
    assert run.manifest.build == 2 and run.has("recommendations")


def test_counts_are_scored_and_need_saying_only_in_a_column_named_like_marks(spark, ratings):
    plays = ratings.assign(stars=[1 if at % 9 else 20 + at for at in range(len(ratings))])
    plays = spark.createDataFrame(plays.set_axis(["user", "item", "rating", "timestamp"], axis=1))
    with pytest.raises(RecsysError, match="Pass ratingScale counts"):
        Recommender().fit(plays)
    model = Recommender(implicitPrefs=True).fit(plays)
    rows = model.transform(plays).toPandas()
    assert rows.score.max() > 0 and rows.prediction.tolist() == pytest.approx(rows.score.tolist())
    release(model)


def test_mistakes_name_the_param(recommender, model, frame):
    for message, mistake in {
        "no parameter rank or maxIter": lambda: Recommender(rank=10, maxIter=5),
        "halfLife -1": lambda: recommender.fit(frame, {recommender.halfLife: -1}),
        "userCol nobody": lambda: Recommender(userCol="nobody").fit(frame),
        "setItemCol": lambda: model.transform(frame.drop("what")),
        "Set scoreCol": lambda: model.transform(frame.withColumnRenamed("stars", "Score")),
        "Cast them": lambda: model.transform(frame.withColumn("what", frame.what.cast("binary"))),
    }.items():
        with pytest.raises(RecsysError, match=message):
            mistake()
