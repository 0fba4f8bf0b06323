"""submit.sh against a real standalone cluster that has neither the package nor its dependencies."""

import os
import subprocess

import psutil
import pytest

from tests.cluster.servers import clean_variables, kill_family, standalone_cluster, wait_until
from tests.cluster.support import LONGEST_COMMAND, assert_same_build, succeed

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    nothing_writable = {"HOME": os.devnull, "NUMBA_CACHE_DIR": f"{os.devnull}/numba"}
    with standalone_cluster(tmp_path_factory.mktemp("standalone"), **nothing_writable) as running:
        yield running


@pytest.fixture(scope="module")
def local_model(checkout, films, tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    succeed(checkout / "submit.sh", "build", "--data", films, cwd=folder)
    return folder / "model"


def submit_to(master, checkout):
    return [checkout / "submit.sh", "--master", master, "--conf", "spark.ui.enabled=false", "--"]


def test_a_local_master_gives_the_tables_of_a_direct_run(checkout, films, local_model, tmp_path):
    succeed(*submit_to("local[2]", checkout), "build", "--data", films, cwd=tmp_path)
    assert_same_build(tmp_path / "model", local_model)


def test_the_cluster_gives_the_tables_of_local_mode(cluster, checkout, films, local_model, tmp_path):
    submit, out = submit_to(cluster.url, checkout), ["--out", tmp_path / "model"]
    succeed(*submit, "build", "--data", films, *out, cwd=tmp_path)
    assert_same_build(tmp_path / "model", local_model)
    # The report's template is read from the shipped zip.
    succeed(*submit, "report", *out, "--to", tmp_path / "report.html", cwd=tmp_path)
    assert "Amélie" in (tmp_path / "report.html").read_text("utf-8")


def test_losing_the_executors_midway_changes_nothing(cluster, checkout, films, local_model, tmp_path):
    log = tmp_path / "log"
    command = [*submit_to(cluster.url, checkout), "build", "--data", films, "--out", tmp_path / "model"]
    with log.open("w") as output:
        job = psutil.Popen(
            command, cwd=tmp_path, env=clean_variables(), stdout=output, stderr=subprocess.STDOUT
        )
    try:
        # By then the executors hold the only copy of the packed ratings.
        wait_until(lambda: "by content" in log.read_text() or job.poll() is not None, "the packed ratings")
        assert job.poll() is None, log.read_text()
        for executor in cluster.executors():
            kill_family(executor)
        assert job.wait(LONGEST_COMMAND) == 0, log.read_text()
    finally:
        kill_family(job)
    assert "Lost executor" in log.read_text()
    assert_same_build(tmp_path / "model", local_model)
