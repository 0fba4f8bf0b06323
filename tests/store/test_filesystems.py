"""The same model on each route: S3 through pyarrow, Hadoop's own API, and DataFrames alone."""

import json
import logging

import pyarrow.fs
import pytest

from recsys_spark.engine.exchanges import open_exchange
from recsys_spark.engine.tables import DriverTable
from recsys_spark.errors import ModelError, SettingsError
from recsys_spark.lookup.model import Model
from recsys_spark.settings.output import OutputSettings
from recsys_spark.store import folders
from recsys_spark.store.publish import RunSource, new_run
from recsys_spark.store.runs import current_run
from tests.store.published import SPARK_FOLDERS, TableRows, items, neighbors, origin, publish

LISTS = neighbors({1: [2, 3], 2: [1]})


def test_commands_use_a_model_on_s3(bucket, cli, tmp_path):
    for titles in ("ABC", "DEF"):
        publish(tmp_path, {"items": items(titles), "neighbors": LISTS})
    pyarrow.fs.copy_files(str(tmp_path), "films/model", destination_filesystem=bucket)

    def neighbor_titles():
        return [
            row["title"]
            for row in json.loads(cli("similar", "--id", 1, "--model", "s3://films/model", "--json"))
        ]

    assert neighbor_titles() == ["E", "F"]
    cli("rollback", "--model", "s3a://films/model/")
    assert neighbor_titles() == ["B", "C"]
    assert "s3://films/model/runs/" in cli("runs", "--model", "s3://films/model")
    with pytest.raises(ModelError, match="no model"):
        cli("top", "--model", "s3://films/other")


def test_a_filesystem_that_needs_spark_says_so():
    with pytest.raises(ModelError, match="without Spark"):
        Model.open("viewfs://cluster/model")


def test_a_cluster_needs_out(spark, monkeypatch):
    monkeypatch.setattr(folders, "is_local", lambda _: False)
    with pytest.raises(SettingsError, match="--out is required"):
        current_run(None, spark)


@pytest.mark.parametrize("route", SPARK_FOLDERS)
def test_publishing_through_spark(spark, tmp_path, monkeypatch, caplog, route):
    out = tmp_path / "my [model]"
    monkeypatch.setattr(folders, "folder_of_job", SPARK_FOLDERS[route])

    publish(out, {})
    publish(out, {"neighbors": LISTS})
    settings = OutputSettings(out=str(out), keep_runs=2)
    with (
        caplog.at_level(logging.INFO, "recsys_spark"),
        new_run(spark, settings, "content", RunSource(origin())) as run,
    ):
        run.write("items", TableRows(items("DEF")))
        run.write("content_neighbors", TableRows(LISTS))
    assert run.published.manifest.tables["content_neighbors"].lists == 2
    for model in (Model(current_run(out, spark)), Model.open(out)):
        assert [row["title"] for row in model.similar_rows(1, by="ratings")] == ["E", "F"]
    assert len(list((out / "runs").iterdir())) == (2 if (route == "hadoop") else 3)
    assert ("manifests/000001" in caplog.text) != (route == "hadoop")


def test_catalog_names_follow_runs_and_rollbacks(spark, tmp_path, cli):
    def build(title, prefix="shop.films"):
        settings = OutputSettings(out=str(tmp_path / "model"), table_prefix=prefix)
        with (
            open_exchange(spark) as exchange,
            new_run(spark, settings, "neighbors", RunSource(origin())) as run,
        ):
            run.write("items", DriverTable(exchange, items(title)))

    with pytest.raises(SettingsError, match="no schema shop"):
        build("A")
    spark.sql(f"CREATE SCHEMA shop LOCATION '{tmp_path}/warehouse'")
    try:
        for title in "ABC":
            build(title)
        assert spark.table("shop.films_items").first().title == "C"
        assert spark.sql("SHOW TABLES IN shop LIKE 'films*'").count() == 3  # the view and two copies
        for title in "BA":
            cli("rollback", "--model", tmp_path / "model", "--repoint-tables")
            assert spark.table("shop.films_items").first().title == title
        spark.sql("CREATE TABLE shop.taken_items (id INT) USING parquet")
        with pytest.raises(ModelError, match="already has a table"):
            build("D", "shop.taken")
    finally:
        spark.sql("DROP SCHEMA shop CASCADE")
