"""submit.sh's own set-up, with stand-ins for venv and pip. tests/cluster runs it with the real ones."""

import os
import shutil
import subprocess
import sys

import pytest

from scripts.checkout import ROOT

# Python finds these two before its own modules of the same names.
FAKE_VENV = """
import pathlib, sys
programs = pathlib.Path(sys.argv[1], "bin")
programs.mkdir()
(programs / "python").symlink_to(sys.executable)
(programs.parent / "pyvenv.cfg").write_text("")
"""
FAKE_PIP = """
import os, pathlib, sys
print("pip", sys.argv[-1])
program = pathlib.Path(".venv/bin/recsys-spark")
program.write_text('#!/bin/sh\\nprintf "%s\\\\n" "$RECSYS_SPARK_COMMAND" "$PWD" "$@"')
program.chmod(0o755)
sys.exit("PIP_FAILS" in os.environ)
"""


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "my checkout"
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    shutil.copy(ROOT / "submit.sh", folder)
    (folder / "pyproject.toml").write_text("# first")
    (folder / "venv.py").write_text(FAKE_VENV)
    (folder / "pip.py").write_text(FAKE_PIP)
    (folder / "pytest.py").write_text("import os, sys; print(os.getcwd(), *sys.argv[1:])")
    return folder


def submit(checkout, *arguments, script="submit.sh", **variables):
    command = [f"./{checkout.name}/{script}", *arguments]
    variables = os.environ | {"PYTHON": sys.executable} | variables
    return subprocess.run(command, cwd=checkout.parent, env=variables, capture_output=True, text=True)


def test_it_installs_once_and_passes_commands_through_from_any_folder(checkout):
    first, second = (submit(checkout, "similar", "the matrix", "") for _ in range(2))
    expected = ["'./my checkout/submit.sh'", str(checkout.parent), "similar", "the matrix", ""]
    assert first.stdout.splitlines() == second.stdout.splitlines() == expected
    assert "pip ." in first.stderr and second.stderr == ""


def test_it_finds_the_checkout_through_a_link(checkout):
    (checkout / "links").mkdir()
    (checkout / "links" / "recsys").symlink_to("../submit.sh")
    assert submit(checkout, "top", script="links/recsys").stdout.endswith("top\n")


def test_the_tests_run_in_the_checkout_and_their_tools_stay_installed(checkout):
    submit(checkout, "top")
    tests = submit(checkout, "test", "-k", "search")
    assert "pip .[test]" in tests.stderr and tests.stdout == f"{checkout} -k search\n"
    assert submit(checkout, "top").stderr == submit(checkout, "test").stderr == ""


def test_a_new_pyproject_remakes_the_environment(checkout):
    submit(checkout, "top")
    (checkout / ".venv" / "old package").touch()
    (checkout / "pyproject.toml").write_text("# second")
    assert submit(checkout, "top").returncode == 0
    assert not (checkout / ".venv" / "old package").exists()


def test_an_unfinished_install_is_never_used(checkout):
    failed = submit(checkout, "top", PIP_FAILS="1")
    assert failed.returncode == 1 and failed.stdout == "" and "could not install" in failed.stderr
    (checkout / ".venv" / "half a package").touch()
    assert submit(checkout, "top").returncode == 0
    assert not (checkout / ".venv" / "half a package").exists()


def test_an_environment_that_the_user_made_is_added_to_and_never_emptied(checkout):
    (checkout / ".venv").mkdir()
    subprocess.run([sys.executable, "venv.py", ".venv"], cwd=checkout, check=True)
    (checkout / ".venv" / "their package").touch()
    assert submit(checkout, "top").returncode == 0
    assert (checkout / ".venv" / "their package").exists()


def test_help_and_a_missing_python_need_no_install(checkout):
    assert "spark-submit options" in submit(checkout).stdout
    refused = submit(checkout, "build", PYTHON="no-such-python")
    assert refused.returncode == 1 and "needs Python 3.11 or newer" in refused.stderr
    assert not (checkout / ".venv").exists()
