"""What submit.sh runs: set up .venv, then hand over to recsys-spark, pytest or spark-submit."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import NoReturn

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from scripts.checkout import PYTHON, ROOT, VENV, ensure_installed

USAGE = """\
Usage: {0} [spark-submit options --] JOB [job options]
       {0} COMMAND [options]
       {0} test [pytest options]

Jobs:      build, neighbors, content, recommend-all, report, evaluate, tune
Commands:  similar, recommend, top, export, serve, runs, diff, rollback (these need no Java)

  {0} build                     a model of the built-in sample, on this machine
  {0} similar "the matrix"      ask it
  {0} build --help              a job's options
  {0} --master yarn -- build --data hdfs:///ratings --out hdfs:///model

Among the spark-submit options, these two are this script's own:
  --environment ARCHIVE   ship this packed Python environment instead of packing one here
  --dry-run               check the job's options and print the command, without running it

The first run installs the project into .venv. docs/cluster.md has the rest.
"""


def main(invoked_as: str, arguments: list[str]) -> None:
    command = shlex.quote(invoked_as if "/" in invoked_as else f"./{invoked_as}")
    if arguments in ([], ["-h"], ["--help"]):
        print(USAGE.format(command), end="")
        return
    if arguments[0] == "test":
        ensure_installed({"test"})
        os.chdir(ROOT)
        _become(PYTHON, "-m", "pytest", *arguments[1:])

    remote = "SPARK_REMOTE" in os.environ or any(word.partition("=")[0] == "--remote" for word in arguments)
    clients = set(re.findall(r"\b(postgres|redis)\w*://", " ".join(arguments)))  # for `export`
    ensure_installed(clients | ({"connect"} if remote else set()))
    os.environ["RECSYS_SPARK_COMMAND"] = command
    has_spark_options = arguments[0].startswith("-") and arguments != ["--version"]
    if has_spark_options or "--dry-run" in arguments:
        _become(PYTHON, ROOT / "scripts" / "submit.py", *arguments)
    _become(VENV / "bin" / "recsys-spark", *arguments)


def _become(program: Path, *arguments: str | Path) -> NoReturn:
    os.execv(program, (program, *arguments))


if __name__ == "__main__":
    try:
        main(sys.argv[1], sys.argv[2:])
    except KeyboardInterrupt:
        sys.exit(130)
    except PermissionError as error:
        sys.exit(f"Error: {error}. submit.sh keeps its environment in the checkout, so it must be writable.")
