"""Every job through a real Spark Connect server, against the results of local mode."""

import hashlib
import sys

import numpy as np
import pytest

from tests.cluster.servers import connect_server
from tests.cluster.support import assert_same_results, every_job, succeed

pytestmark = pytest.mark.slow

CLIENT = """
import hashlib, sys
from pyspark.sql import SparkSession
from recsys_spark.engine.cores import task_slots
from recsys_spark.engine.storage import read_with_spark
spark = SparkSession.builder.getOrCreate()
print(task_slots(spark), hashlib.sha256(read_with_spark(spark, sys.argv[1])).hexdigest())
"""


@pytest.fixture(scope="module")
def connect(tmp_path_factory):
    pytest.importorskip("grpc", reason="the client needs the `connect` extra")
    with connect_server(tmp_path_factory.mktemp("connect")) as address:
        yield address


@pytest.mark.servers
def test_every_job(connect, films, expected, tmp_path):
    assert_same_results(every_job(films, tmp_path, SPARK_REMOTE=connect), expected)


@pytest.mark.servers
def test_the_client_learns_the_cores_and_fetches_a_file_larger_than_a_row(connect, tmp_path):
    content = np.random.default_rng(0).bytes(140 * 2**20)
    (tmp_path / "genome").write_bytes(content)
    output = succeed(sys.executable, "-c", CLIENT, tmp_path / "genome", cwd=tmp_path, SPARK_REMOTE=connect)
    assert output.split() == ["2", hashlib.sha256(content).hexdigest()]


def test_a_platform_that_forbids_caching_and_settings(connect, films, expected, tmp_path):
    assert_same_results(every_job(films, tmp_path, SPARK_REMOTE=connect, IS_SERVERLESS="TRUE"), expected)
