"""Who opens which location."""

from types import SimpleNamespace

import pytest

from recsys_spark.cli import run
from recsys_spark.engine import storage, versions
from recsys_spark.engine.quick_start import quick_start_options
from recsys_spark.engine.spark_filesystems import DataFrameFileSystem
from recsys_spark.errors import PlatformError
from recsys_spark.settings.runtime import RuntimeSettings
from recsys_spark.store import folders

VOLUME = "/Volumes/main/shop/recsys/model"


def connect_client(**hadoop):
    """A session with no SparkContext."""
    return SimpleNamespace(conf={f"spark.hadoop.{key}": value for key, value in hadoop.items()})


def test_a_connect_client_leaves_volumes_and_dbfs_to_the_server():
    client = connect_client()
    assert not storage.is_on_disk(client, VOLUME)
    assert type(folders.folder_of_job(client, VOLUME).filesystem) is DataFrameFileSystem
    assert folders.folder_of_job(client, "/dbfs/films").uri == "dbfs:/films"


def test_on_databricks_the_driver_opens_a_volume_and_spark_writes_to_it(monkeypatch):
    monkeypatch.setenv("IS_SERVERLESS", "TRUE")
    monkeypatch.setattr(storage.Path, "is_dir", lambda path: str(path) == "/Volumes/main/shop/recsys")
    destination = folders.folder_of_job(connect_client(), VOLUME).destination("items")
    assert destination.filesystem is not None and not destination.tasks_can_write


@pytest.mark.parametrize(
    ("settings", "needs_spark"),
    [
        ({}, False),
        ({"fs.s3a.endpoint": "s3.eu-west-1.amazonaws.com"}, False),
        ({"fs.s3a.bucket.other.access.key": "made-up"}, False),
        ({"fs.s3a.endpoint": "http://127.0.0.1:9000"}, True),
        ({"fs.s3a.bucket.films.access.key": "made-up"}, True),
        ({"fs.s3a.encryption.algorithm": "CSE-KMS"}, True),
        ({"fs.s3.cse.enabled": "true"}, True),
    ],
)
def test_s3_is_left_to_a_spark_that_has_its_own_way_there(settings, needs_spark, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL", raising=False)
    assert storage.s3_needs_spark(connect_client(**settings), "films/ratings.csv") == needs_spark


@pytest.mark.parametrize("tested_up_to", [(99, 0), (0, 1)])
def test_a_whole_file_comes_through_spark_with_or_without_its_internals(
    spark, tmp_path, monkeypatch, tested_up_to
):
    monkeypatch.setitem(versions.TESTED_UP_TO, "pyspark", tested_up_to)
    monkeypatch.setattr(storage, "BYTES_PER_ROW", 100)
    for size in (1, 100, 1234):
        content = bytes(range(256)) * 5
        (tmp_path / "a [file]").write_bytes(content[:size])
        assert storage.read_with_spark(spark, f"file:{tmp_path}/a [file]").to_pybytes() == content[:size]


def test_a_newer_pyspark_starts_the_plain_way(monkeypatch):
    monkeypatch.setitem(versions.TESTED_UP_TO, "pyspark", (0, 1))
    options = quick_start_options(RuntimeSettings(), [])
    assert "spark.python.daemon.module" not in options and "Archive" not in str(options)


def test_windows_is_told_before_any_work(monkeypatch):
    monkeypatch.setattr("recsys_spark.engine.platform.sys", SimpleNamespace(platform="win32"))
    with pytest.raises(PlatformError, match="WSL"):
        run(["build"])
