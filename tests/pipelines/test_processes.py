"""Jobs as whole processes that start their own Spark: with no options, stopped, and short of disk."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from platformdirs import user_cache_path

from recsys_spark import Model
from recsys_spark.settings.jobs import JOBS
from tests.cluster.servers import clean_variables, kill_family
from tests.cluster.support import attempt, succeed

pytestmark = [pytest.mark.slow, pytest.mark.processes]

COMMAND = Path(sys.executable).with_name("recsys-spark")
SAYS = {
    "build": "recsys-spark similar",
    "neighbors": "items, neighbors",
    "content": "items, content_neighbors",
    "recommend-all": "recommendations",
    "report": "report.html",
    "evaluate": "als",
    "tune": "tuned.toml",
}


@pytest.mark.parametrize("job", JOBS)
def test_with_no_options_in_an_empty_folder(tmp_path, job):
    (temporary := tmp_path / "tmp").mkdir()
    done = attempt(COMMAND, job, cwd=tmp_path, TMPDIR=str(temporary))
    assert done.returncode == 0, done.stderr
    assert "simulated" in done.stderr and "WARN" not in done.stderr
    assert SAYS[job] in done.stdout + done.stderr
    assert not list(temporary.iterdir())


def stop_a_build(folder, temporary, stop):
    """Once it has written a table, and while tasks run."""
    variables = clean_variables(TMPDIR=str(temporary))
    with psutil.Popen(
        [COMMAND, "build"], cwd=folder, env=variables, stderr=subprocess.PIPE, text=True
    ) as build:
        next(line for line in build.stderr if line.startswith("Comparing") and "cosine" in line)
        time.sleep(0.2)
        stop(build)
        errors = build.stderr.read()
    return build.returncode, errors, json.loads(succeed(COMMAND, "runs", "--json", cwd=folder))[0]


def test_a_terminated_job_cleans_up_and_the_next_one_clears_a_killed_ones_files(tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    _, _, record = stop_a_build(tmp_path, temporary, kill_family)
    assert record["status"] == "killed"
    assert list(temporary.iterdir()) and list(tmp_path.glob("model/runs/*"))

    status, errors, record = stop_a_build(
        tmp_path, temporary, lambda build: build.send_signal(signal.SIGTERM)
    )
    assert (status, record["status"], record["cause"]) == (143, "failed", "It was stopped by SIGTERM.")
    assert "Traceback" not in errors
    assert not list(temporary.iterdir()) and not list(tmp_path.glob("model/runs/*"))


def test_a_truncated_class_archive_is_made_again(tmp_path):
    succeed(COMMAND, "neighbors", cwd=tmp_path)
    expected = Model.open(tmp_path / "model").similar_rows(1)
    cache = tmp_path / "cache" / "recsys-spark"
    shutil.copytree(user_cache_path("recsys-spark") / "java", cache / "java")
    variables = {"XDG_CACHE_HOME": str(cache.parent), "NUMBA_CACHE_DIR": str(user_cache_path("recsys-spark"))}
    archives = list(cache.glob("java/*.jsa"))
    for archive in archives:
        with archive.open("r+b") as file:
            file.truncate(archive.stat().st_size // 2)
    succeed(COMMAND, "neighbors", cwd=tmp_path, **variables)
    assert Model.open(tmp_path / "model").similar_rows(1) == expected
    assert set(cache.glob("java/*.jsa")) - set(archives)


FILLS_THE_DISK = """
import sys
from pathlib import Path
from recsys_spark import Model, RecsysError
from recsys_spark.cli import run
from recsys_spark.engine.session import spark_session
from recsys_spark.store.attempts import attempts
from recsys_spark.store.folders import open_folder

def build(*options):
    run(["build", "--out", "disk/model", *options])
    return Model.open("disk/model").similar_rows(1)

def fill(but):
    with open("disk/filler", "wb", buffering=0) as filler:
        try:
            while filler.write(bytes(4096)):
                pass
        except OSError:
            filler.truncate(max(filler.tell() - but, 0))

def tables():
    return set(Path("disk/model/runs").rglob("*"))

with spark_session():
    expected, before = build(), tables()
    size = sum(path.stat().st_size for path in before)
    for free, options in [(0, []), (size // 8, []), (size // 2, []), (size // 8, ["--scratch", "disk/tmp"])]:
        fill(but=free)
        try:
            build(*options)
            sys.exit(f"built with {free} bytes free")
        except RecsysError as error:
            assert "disk" in str(error) and "ree some space" in str(error), error
        assert tables() == before and Model.open("disk/model").similar_rows(1) == expected
    assert "disk" in attempts(open_folder("disk/model"))[0].cause
    fill(but=0)
    try:
        run(["rollback", "--model", "disk/model", "--to", "1"])
        sys.exit("rolled back on a full disk")
    except RecsysError as error:
        assert "No space left" in str(error), error
    Path("disk/filler").unlink()
    assert build() == expected
"""


def test_a_disk_that_is_really_full(tmp_path):
    """A small filesystem, which only this test's processes see."""
    (tmp_path / "disk").mkdir()
    on_a_small_disk = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=16m tmpfs disk && exec "$@"',
        "sh",
    ]
    if not shutil.which("unshare") or attempt(*on_a_small_disk, "true", cwd=tmp_path).returncode:
        pytest.skip("this machine does not let a user mount a filesystem")
    done = attempt(*on_a_small_disk, sys.executable, "-c", FILLS_THE_DISK, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
