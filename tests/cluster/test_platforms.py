"""Every job, on each kind of Spark, against the results of local mode."""

import re
import shlex
import shutil
import sys

import pytest

from benchmarks import shapes
from tests.cluster.servers import standalone_cluster
from tests.cluster.support import (
    BOUNDED,
    LOCAL,
    assert_same_results,
    every_job,
    on_cluster,
    succeed,
    virtual_environment,
)

pytestmark = pytest.mark.slow

# The versions in Databricks Runtime 15.4, and the floors of pyproject.toml.
OLDEST = [
    "pyspark==3.5.0",
    "numpy==1.23.5",
    "pandas==1.5.3",
    "pyarrow==14.0.1",
    "numba==0.57.1",
    "scipy==1.11.1",
]
EMR_SPARK = "pyspark==3.5.6"  # of emr-7.13

PEAK_MEMORY = """
import resource, sys
from pyspark.sql import SparkSession
from recsys_spark.cli import run

spark = SparkSession.builder.config(map=dict(pair.split("=", 1) for pair in sys.argv[2:])).getOrCreate()
run(["build", "--data", sys.argv[1], "--out", "model"])

def peak(batches):
    import pyarrow
    yield pyarrow.record_batch([[resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024]], names=["mb"])

print(max(row.mb for row in spark.range(0, 8, 1, 8).mapInArrow(peak, "mb long").collect()))
"""


@pytest.fixture(scope="module")
def platform_wheel(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    succeed(sys.executable, checkout / "scripts" / "platform_wheel.py", folder, cwd=checkout)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def python_3_11():
    """That of Databricks Runtime 15.4 and of EMR 7."""
    return shutil.which("python3.11") or pytest.skip("python3.11 is not installed")


@pytest.fixture(scope="module")
def oldest_python(python_3_11, platform_wheel, tmp_path_factory):
    """An environment as on Databricks: the runtime's own libraries, and the wheel without pyspark."""
    with virtual_environment(tmp_path_factory.mktemp("oldest"), python_3_11) as programs:
        succeed(programs / "pip", "install", platform_wheel, *OLDEST, cwd=programs)
        yield programs / "python"


@pytest.fixture(scope="module")
def emr_python(python_3_11, checkout, platform_wheel, tmp_path_factory):
    """What the Dockerfile installs, and then the Spark that EMR supplies."""
    dockerfile = (checkout / "conf" / "emr" / "Dockerfile").read_text()
    (requirements,) = re.findall(r"pip install /wheel/\*\.whl (.*)", dockerfile)
    with virtual_environment(tmp_path_factory.mktemp("emr"), python_3_11) as programs:
        succeed(programs / "pip", "install", platform_wheel, *shlex.split(requirements), cwd=programs)
        succeed(programs / "pip", "install", EMR_SPARK, cwd=programs)
        yield programs / "python"


@pytest.fixture(scope="module")
def emr_cluster(emr_python, tmp_path_factory):
    spark_home = next(emr_python.parent.parent.glob("lib/*/site-packages/pyspark"))
    with standalone_cluster(tmp_path_factory.mktemp("spark-3.5"), spark_home) as running:
        yield running


def test_ansi_off_on_a_filesystem_that_python_cannot_open(films, expected, tmp_path):
    link = "spark.hadoop.fs.viewfs.mounttable.test.link."
    properties = [
        f"{link}/films={films.as_uri()}",
        f"{link}/models={tmp_path.as_uri()}",
        "spark.sql.ansi.enabled=false",
    ]
    every_job("viewfs://test/films", tmp_path, LOCAL + properties, out="viewfs://test/models")
    assert_same_results(tmp_path, expected)


@pytest.mark.parametrize(
    ("ansi", "variables"),
    [("false", {}), ("true", {"DATABRICKS_RUNTIME_VERSION": "15.4"})],  # the second uses the shuffle
)
def test_spark_3_5_with_the_oldest_libraries(films, oldest_python, expected, tmp_path, ansi, variables):
    every_job(films, tmp_path, [*LOCAL, f"spark.sql.ansi.enabled={ansi}"], oldest_python, **variables)
    assert_same_results(tmp_path, expected)


def test_the_emr_environment_on_a_spark_3_5_cluster(films, emr_python, emr_cluster, expected, tmp_path):
    assert_same_results(every_job(films, tmp_path, on_cluster(emr_cluster), emr_python), expected)


def test_spark_3_5_keeps_to_the_memory_budget(emr_python, emr_cluster, tmp_path, monkeypatch):
    """It limits an Arrow batch only by its rows. The data is synthetic, in the shape of ml-25m."""
    monkeypatch.setattr(shapes, "DATA", tmp_path)
    properties = on_cluster(emr_cluster, BOUNDED | {"spark.default.parallelism": "2"})
    arguments = [PEAK_MEMORY, shapes.movielens_folder() / "ratings.parquet", *properties]
    output = succeed(emr_python, "-c", *arguments, cwd=tmp_path, PYSPARK_PYTHON=str(emr_python))
    assert 300 < int(output.split()[-1]) <= 1024  # the lower bound shows that these workers did the job
