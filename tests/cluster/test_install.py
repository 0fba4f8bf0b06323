"""Each way to install, with the real pip."""

import json
import shutil
import signal
import subprocess
import sys
import zipfile

import psutil
import pytest

from tests.cluster.servers import clean_variables, kill_family, wait_until
from tests.cluster.support import attempt, succeed, virtual_environment

pytestmark = pytest.mark.slow


@pytest.fixture
def new_environment(tmp_path):
    with virtual_environment(tmp_path) as programs:
        yield programs


def assert_builds_and_answers(program, cwd):
    succeed(program, "build", cwd=cwd)
    neighbors = json.loads(succeed(program, "similar", "toy story", "--json", "-n", 3, cwd=cwd))
    assert len(neighbors) == 3 and all(row["title"] and row["score"] > 0 for row in neighbors)


def test_submit_sets_itself_up_after_an_interrupted_install(checkout, tmp_path):
    shutil.rmtree(checkout / ".venv", ignore_errors=True)
    command = [checkout / "submit.sh", "build"]
    first = psutil.Popen(command, cwd=tmp_path, env=clean_variables(), stderr=subprocess.DEVNULL)
    wait_until(
        lambda: first.poll() is not None or any(checkout.glob(".venv/lib/*/site-packages/numpy")), "pip"
    )
    kill_family(first)
    assert first.wait() == -signal.SIGKILL
    assert_builds_and_answers(checkout / "submit.sh", tmp_path)


@pytest.mark.parametrize("options", [[], ["--master", "local[2]", "--"]])
def test_a_machine_without_java_is_told_what_to_install(checkout, tmp_path, options):
    result = attempt(checkout / "submit.sh", *options, "build", cwd=tmp_path, JAVA_HOME=str(tmp_path))
    assert result.returncode != 0 and "Install Java" in result.stderr and "Traceback" not in result.stderr


def test_the_wheel_works_outside_the_checkout(checkout, new_environment, tmp_path):
    succeed(new_environment / "pip", "wheel", "--no-deps", checkout, cwd=tmp_path)
    succeed(new_environment / "pip", "install", *tmp_path.glob("*.whl"), cwd=tmp_path)
    assert_builds_and_answers(new_environment / "recsys-spark", tmp_path)


def test_a_git_url_works_outside_the_checkout(checkout, new_environment, tmp_path):
    repository = tmp_path / "repository.git"
    git = [
        "git",
        "--git-dir",
        repository,
        "--work-tree",
        checkout,
        "-c",
        "user.name=test",
        "-c",
        "user.email=t@localhost",
    ]
    succeed("git", "init", "--bare", repository, cwd=tmp_path)
    succeed(*git, "add", ".", cwd=checkout)
    succeed(*git, "commit", "--message", "Everything", cwd=checkout)
    succeed(new_environment / "pip", "install", f"git+{repository.as_uri()}", cwd=tmp_path)
    assert_builds_and_answers(new_environment / "recsys-spark", tmp_path)


def test_the_platform_wheel_does_not_require_pyspark(checkout, tmp_path):
    succeed(sys.executable, checkout / "scripts" / "platform_wheel.py", "wheels", cwd=tmp_path)
    (wheel,) = (tmp_path / "wheels").iterdir()
    (metadata,) = (
        entry / "METADATA" for entry in zipfile.Path(wheel).iterdir() if entry.suffix == ".dist-info"
    )
    lines = metadata.read_text("utf-8").splitlines()
    required = [
        line.split()[1] for line in lines if line.startswith("Requires-Dist:") and "extra ==" not in line
    ]
    assert any(name.startswith("numba") for name in required)
    assert not any(name.startswith("pyspark") for name in required)
