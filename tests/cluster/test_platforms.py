"""Every job, on each kind of Spark, against the results of local mode."""

import json
import sys
import tomllib

import pandas as pd
import pytest

from tests.cluster.servers import connect_server
from tests.cluster.support import assert_same_build, assert_same_tables, succeed, tables, virtual_environment

pytestmark = pytest.mark.slow

LOCAL = ["spark.master=local[2]", "spark.ui.enabled=false", "spark.sql.shuffle.partitions=4"]
# The versions in Databricks Runtime 15.4, and the floors of pyproject.toml.
OLDEST = [
    "pyspark==3.5.0",
    "numpy==1.23.5",
    "pandas==1.5.3",
    "pyarrow==14.0.1",
    "numba==0.57.1",
    "scipy==1.11.1",
]


@pytest.fixture(scope="module")
def every_job(checkout, films):
    def run_in(folder, properties=(), python=sys.executable, data=films, out=None, **variables):
        script = checkout / "tests" / "cluster" / "every_job.py"
        variables = {"PYSPARK_PYTHON": str(python), "PYTHONPATH": str(checkout)} | variables
        succeed(python, script, data, out or folder, folder, *properties, cwd=folder, **variables)
        return folder

    return run_in


@pytest.fixture(scope="module")
def expected(every_job, tmp_path_factory):
    return every_job(tmp_path_factory.mktemp("expected"), [*LOCAL, "spark.sql.ansi.enabled=true"])


@pytest.fixture(scope="module")
def connect(checkout, tmp_path_factory):
    pytest.importorskip("grpc", reason="the client needs the `connect` extra")
    with connect_server(tmp_path_factory.mktemp("connect"), checkout) as address:
        yield address


@pytest.fixture(scope="module")
def oldest_python(checkout, tmp_path_factory):
    """An environment as on Databricks: the runtime's own libraries, and the wheel without pyspark."""
    if sys.version_info >= (3, 12):
        pytest.skip("the oldest versions have wheels for Python 3.11 only")
    with virtual_environment(tmp_path_factory.mktemp("oldest")) as programs:
        succeed(programs / "python", checkout / "scripts" / "platform_wheel.py", programs, cwd=checkout)
        succeed(programs / "pip", "install", *programs.glob("*.whl"), *OLDEST, cwd=checkout)
        yield programs / "python"


def assert_same_results(folder, expected):
    assert_same_build(folder / "build", expected / "build")
    for model in ("content", "users", "join"):
        assert_same_tables(folder / model, expected / model)
    # Spark's ALS starts from other random factors when the partitions differ.
    lists, expected_lists = (tables(side / "als")["recommendations"] for side in (folder, expected))
    pd.testing.assert_frame_equal(lists[["user_id", "rank"]], expected_lists[["user_id", "rank"]])
    assert figures(folder) == pytest.approx(figures(expected))
    assert (folder / "report.html").stat().st_size > 0


def figures(folder):
    """The numbers that `report`, `evaluate` and `tune` came to."""
    report, evaluation = (json.loads((folder / f"{job}.out").read_text()) for job in ("report", "evaluate"))
    scores = {
        f"{row['task']} {row['algorithm']}": row for row in evaluation["results"] if row["algorithm"] != "als"
    }
    tuned = tomllib.loads((folder / "tuned.toml").read_text())
    (flat,) = pd.json_normalize({"report": report, "scores": scores, "tuned": tuned}).to_dict("records")
    return {
        name: value for name, value in flat.items() if isinstance(value, int | float) and "second" not in name
    }


def test_ansi_off_on_a_filesystem_that_python_cannot_open(every_job, films, expected, tmp_path):
    link = "spark.hadoop.fs.viewfs.mounttable.test.link."
    properties = [
        f"{link}/films={films.as_uri()}",
        f"{link}/models={tmp_path.as_uri()}",
        "spark.sql.ansi.enabled=false",
    ]
    every_job(tmp_path, LOCAL + properties, data="viewfs://test/films", out="viewfs://test/models")
    assert_same_results(tmp_path, expected)


@pytest.mark.parametrize("ansi", ["false", "true"])
def test_spark_3_5_with_the_oldest_libraries(every_job, oldest_python, expected, tmp_path, ansi):
    every_job(tmp_path, [*LOCAL, f"spark.sql.ansi.enabled={ansi}"], oldest_python, PYTHONPATH="")
    assert_same_results(tmp_path, expected)


def test_spark_connect(every_job, connect, expected, tmp_path):
    assert_same_results(every_job(tmp_path, SPARK_REMOTE=connect), expected)


def test_a_platform_that_forbids_caching_and_settings(every_job, connect, expected, tmp_path):
    assert_same_results(every_job(tmp_path, SPARK_REMOTE=connect, IS_SERVERLESS="TRUE"), expected)
