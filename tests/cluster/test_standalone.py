"""Every job on a real standalone cluster, against the results of local mode."""

import os
import sys

import pyarrow.fs
import pytest

from benchmarks import shapes
from scripts.checkout import ROOT
from tests.cluster.event_log import cost_in, logging_to
from tests.cluster.every_job import LIST_OPTIONS
from tests.cluster.servers import SPARK_HOME, as_options, standalone_cluster
from tests.cluster.support import (
    BOUNDED,
    assert_same_build,
    assert_same_results,
    assert_same_tables,
    every_job,
    on_cluster,
    succeed,
    tables,
)

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-c", "from recsys_spark.cli import main; main()"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with standalone_cluster(
        tmp_path_factory.mktemp("standalone"), AWS_EC2_METADATA_DISABLED="true"
    ) as running:
        yield running


@pytest.mark.servers
def test_every_job(cluster, films, expected, tmp_path):
    assert_same_results(every_job(films, tmp_path, on_cluster(cluster)), expected)


@pytest.mark.servers
def test_build_from_s3_to_s3_in_few_jobs(cluster, bucket, films, expected, tmp_path):
    """This Spark has no S3 connector, so only Arrow can have read and written."""
    pyarrow.fs.copy_files(str(films), "films/data", destination_filesystem=bucket)
    (events := tmp_path / "events").mkdir()
    keys = {
        f"spark.executorEnv.{name}": value for name, value in os.environ.items() if name.startswith("AWS_")
    }
    options = as_options(logging_to(events) | keys | {"spark.ui.enabled": "false"})
    submit = [
        SPARK_HOME / "bin" / "spark-submit",
        "--master",
        cluster.url,
        *options,
        ROOT / "jobs" / "build.py",
    ]
    locations = ["--data", "s3://films/data/ratings.csv", "--out", "s3://films/model"]
    succeed(*submit, *locations, cwd=tmp_path, PYSPARK_PYTHON=sys.executable, SPARK_HOME=str(SPARK_HOME))
    assert_same_build("s3://films/model", expected / "build", but=["recommendations"])
    assert cost_in(events).jobs <= 40


def test_every_job_with_64_slots_and_small_heaps(cluster, tmp_path, monkeypatch):
    """4.4M synthetic ratings, enough for 17 slices."""
    monkeypatch.setattr(shapes, "DATA", tmp_path)
    data = shapes.movielens_folder(0.176)
    (data / "ratings.parquet").unlink()
    (events := tmp_path / "events").mkdir()
    properties = on_cluster(cluster, BOUNDED | logging_to(events))
    every_job(data, tmp_path, properties, JOIN_WHERE="userId < 100")

    cost = cost_in(events)
    assert cost.largest_stage_result < 128 * 2**20
    assert cost.largest_task_input < 256 * 2**20
    for job in (["build", "--data", data], ["recommend-all", *LIST_OPTIONS]):
        succeed(*COMMAND, *job, cwd=tmp_path)
    assert_same_tables(tmp_path / "build", tmp_path / "model")
    assert len(tables(tmp_path / "users")["user_neighbors"]) > 2_000_000
