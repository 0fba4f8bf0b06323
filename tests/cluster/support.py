"""Run commands as a user would, and compare the models that they make."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import psutil

from recsys_spark import Model
from recsys_spark.store.runs import current_run
from tests.cluster.servers import clean_variables, kill_family

LONGEST_COMMAND = 3600  # seconds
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


@contextmanager
def virtual_environment(parent):
    """Yields its folder of programs. pytest would keep its gigabytes for three runs, so it is removed."""
    succeed(sys.executable, "-m", "venv", "environment", cwd=parent)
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


def assert_same_tables(model, expected_model):
    actual, expected = tables(model), tables(expected_model)
    assert set(actual) == set(expected)
    for name, table in expected.items():
        assert len(table) > 0, name
        pd.testing.assert_frame_equal(actual[name], table, rtol=1e-6, obj=name)


def assert_same_build(model, expected_model):
    """Also the recommender's own tables, through the answers that they give."""
    assert_same_tables(model, expected_model)
    for user in (1, 150, 300):
        lists = (Model.open(folder).recommend_rows(user_id=user, n=10) for folder in (model, expected_model))
        pd.testing.assert_frame_equal(*map(pd.DataFrame, lists), rtol=1e-6)
