"""What the library keeps, and how it is freed."""

import tempfile
import zipfile

import pytest

import recsys_spark
from recsys_spark.errors import DataError, SettingsError


@pytest.fixture
def kept(spark, each_exchange, tmp_path, monkeypatch):
    """Counts the temporary folders and the cached frames."""
    recsys_spark.release()
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    cached = spark.sparkContext._jsc.getPersistentRDDs
    before = len(cached())
    return lambda: len(list((tmp_path / "tmp").iterdir())) + len(cached()) - before


def zipped(path, text):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("ratings.csv", text)
    return path


def test_results_are_released_one_by_one_or_together(spark, kept, tmp_path):
    ratings = recsys_spark.read_ratings(spark, zipped(tmp_path / "r.zip", "user,item\n1,A\n1,B\n2,A\n"))
    assert kept() == 1  # and not the unpacked zip
    table = recsys_spark.item_neighbors(ratings)
    recsys_spark.user_neighbors(ratings.where("user_id > 0"))
    assert kept() == 3

    recsys_spark.release(ratings)
    assert (kept(), table.count()) == (2, 2)
    with pytest.raises(SettingsError, match="have been released"):
        recsys_spark.item_neighbors(ratings)
    with pytest.raises(SettingsError, match="very frames"):
        recsys_spark.release(table.limit(1))
    recsys_spark.release()
    assert kept() == 0


def test_a_failed_call_and_a_job_keep_nothing(spark, cli, kept, tmp_path):
    with pytest.raises(DataError, match="good"):
        recsys_spark.read_ratings(spark, zipped(tmp_path / "bad.zip", "user,item,rating\n1,A,good\n"))
    cli(
        "neighbors",
        "--data",
        zipped(tmp_path / "r.zip", "user,item\n1,A\n1,B\n"),
        "--out",
        tmp_path / "model",
    )
    assert kept() == 0


def test_item_neighbors_takes_column_names_and_runtime_options(spark, tmp_path):
    rows = [(1, "a", 5.0), (1, "b", 5.0), (2, "a", 1.0), (2, "c", 1.0)]
    frame = spark.createDataFrame(rows, ["who", "what", "how"])
    columns = {"user_column": "who", "item_column": "what", "rating_column": "how"}
    table = recsys_spark.item_neighbors(frame, shrinkage=0, task_memory=64, scratch=str(tmp_path), **columns)
    assert table.where("item_id = 'a'").first().score == pytest.approx(25 / (26**0.5 * 5))
    assert any(tmp_path.iterdir())
    recsys_spark.release(table)
    assert not any(tmp_path.iterdir())
