"""Run commands as a user would, and compare the models that they make."""

import json
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager

import pandas as pd
import psutil
import pytest

from recsys_spark import Model
from recsys_spark.store.runs import current_run
from scripts.checkout import ROOT
from tests.cluster.servers import clean_variables, kill_family

LOCAL = ["spark.master=local[2]", "spark.ui.enabled=false", "spark.sql.shuffle.partitions=4"]
BOUNDED = {
    "spark.default.parallelism": "64",
    "spark.driver.memory": "1g",
    "spark.executor.memory": "1g",
    "spark.driver.maxResultSize": "256m",
}
LONGEST_COMMAND = 1500  # seconds
PUBLIC_TABLES = [
    "items",
    "neighbors",
    "content_neighbors",
    "hybrid_neighbors",
    "user_neighbors",
    "recommendations",
]


def attempt(*command, cwd, **variables):
    command = list(map(str, command))
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = psutil.Popen(command, cwd=cwd, env=clean_variables(**variables), text=True, **pipes)
    try:
        output, errors = process.communicate(timeout=LONGEST_COMMAND)
    finally:
        kill_family(process)
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def succeed(*command, cwd, **variables):
    """The command's standard output."""
    result = attempt(*command, cwd=cwd, **variables)
    assert result.returncode == 0, f"{result.stdout[-6000:]}\n{result.stderr[-12000:]}"
    return result.stdout


def on_cluster(cluster, properties=()):
    usual = {"spark.master": cluster.url, "spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "4"}
    return [f"{key}={value}" for key, value in (usual | dict(properties)).items()]


def every_job(data, folder, properties=(), python=sys.executable, out=None, **variables):
    """Run every_job.py, with its results in `folder`."""
    script = ROOT / "tests" / "cluster" / "every_job.py"
    variables = {"PYSPARK_PYTHON": str(python)} | variables
    succeed(python, script, data, out or folder, folder, *properties, cwd=folder, **variables)
    return folder


@contextmanager
def virtual_environment(parent, python=sys.executable):
    """Yields its folder of programs. pytest would keep its gigabytes for three runs, so it is removed."""
    succeed(python, "-m", "venv", "environment", cwd=parent)
    try:
        yield parent / "environment" / "bin"
    finally:
        shutil.rmtree(parent / "environment")


def tables(model):
    """The tables that users read, in a fixed order."""
    run = current_run(str(model))
    frames = {name: run.read(name).to_pandas() for name in PUBLIC_TABLES if run.has(name)}
    return {name: in_order(frame) for name, frame in frames.items()}


def in_order(frame):
    keys = [frame.columns[0], "rank"] if "rank" in frame else ["item_id"]
    return frame.sort_values(keys, ignore_index=True)


def assert_same_tables(model, expected_model, but=()):
    actual, expected = tables(model), tables(expected_model)
    expected = {name: table for name, table in expected.items() if name not in but}
    assert set(actual) == set(expected)
    for name, table in expected.items():
        assert len(table) > 0, name
        pd.testing.assert_frame_equal(actual[name], table, rtol=1e-6, obj=name)


def assert_same_build(model, expected_model, but=()):
    """Also the recommender's own tables, through the answers that they give."""
    assert_same_tables(model, expected_model, but)
    for user in (1, 150, 300):
        lists = (Model.open(folder).recommend_rows(user_id=user, n=10) for folder in (model, expected_model))
        pd.testing.assert_frame_equal(*map(pd.DataFrame, lists), rtol=1e-6)


def assert_same_results(folder, expected):
    assert_same_build(folder / "build", expected / "build")
    for model in ("content", "users", "join"):
        assert_same_tables(folder / model, expected / model)
    # Spark's ALS starts from other random factors when the partitions differ.
    lists, expected_lists = (tables(side / "als")["recommendations"] for side in (folder, expected))
    pd.testing.assert_frame_equal(lists[["user_id", "rank"]], expected_lists[["user_id", "rank"]])
    assert figures(folder) == pytest.approx(figures(expected))
    answers, expected_answers = (
        json.loads((side / "estimator.json").read_text()) for side in (folder, expected)
    )
    assert answers == expected_answers and all(answers.values())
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
