"""Real processes that race, and die at random moments."""

import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

from recsys_spark.lookup.model import Model
from recsys_spark.store.runs import current_run, published_runs
from tests.store.published import items, neighbors, publish

PUBLISH_FOREVER = """
import itertools, sys
from tests.store.test_crashes import publish_version
for version in itertools.count(1):
    publish_version(sys.argv[1], version)
    if version == 1:
        print(flush=True)
"""


def publish_version(out, version):
    return publish(
        out, {"items": items(["A", str(version)]), "neighbors": neighbors({1: [2]})}, about={"v": version}
    )


def assert_whole(out):
    model = Model.open(out)
    assert model.similar_rows(1)[0]["title"] == str(model.neighbor_table().about["v"])


def assert_no_debris(out):
    runs = published_runs(current_run(out).folder)
    used = {Path(run.path(name)) for run in runs for name in run.manifest.tables}
    assert set(out.glob("runs/*/*")) == used
    assert set(out.glob("runs/*")) == {path.parent for path in used}
    assert len(list(out.glob("manifests/*"))) == 3


@pytest.mark.parametrize("rounds", [1, pytest.param(15, marks=pytest.mark.slow)])
def test_two_publishers_killed_at_random_moments(tmp_path, rounds):
    command, root = [sys.executable, "-c", PUBLISH_FOREVER, tmp_path], Path(__file__).parents[2]
    chance = random.Random(0)
    for _ in range(rounds):
        publishers = [subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) for _ in range(2)]
        try:
            assert [publisher.stdout.readline() for publisher in publishers] == [b"\n"] * 2
            time.sleep(chance.uniform(0.1, 0.4))
            assert [publisher.poll() for publisher in publishers] == [None] * 2
        finally:
            for publisher in publishers:
                publisher.kill()
                publisher.communicate()
        assert_whole(tmp_path)
    publish_version(tmp_path, 0)
    assert_no_debris(tmp_path)


@pytest.mark.slow
def test_builds_killed_at_random_moments(tmp_path):
    command = [Path(sys.executable).with_name("recsys-spark"), "build", "--out", tmp_path]
    subprocess.run(command, check=True)
    writing, chance = current_run(tmp_path).manifest.seconds, random.Random(0)
    for _ in range(10):
        before = set(tmp_path.glob("runs/*"))
        with subprocess.Popen(command) as build:
            # A kill during start-up, before the first file, would prove nothing.
            while build.poll() is None and not set(tmp_path.glob("runs/*")) - before:
                time.sleep(0.02)
            time.sleep(chance.uniform(0, writing))
            build.kill()
        assert len(Model.open(tmp_path).similar("toy story")) == 10
    for build in [subprocess.Popen(command) for _ in range(2)]:
        assert build.wait() == 0
    assert_no_debris(tmp_path)
