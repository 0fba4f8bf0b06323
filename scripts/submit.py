"""Turn `submit.sh OPTIONS -- JOB ...` into a spark-submit command, and run it."""

import argparse
import os
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

import click
import findspark

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from recsys_spark.cli.jobs import parse_job
from recsys_spark.engine.java import require_java
from recsys_spark.engine.local import local_options
from recsys_spark.errors import RecsysError, SettingsError
from recsys_spark.settings.jobs import JOBS
from recsys_spark.settings.runtime import RuntimeSettings
from scripts.checkout import ROOT
from scripts.shipping import Archive, environment_archive, package_archive
from scripts.spark_options import SparkOptions, read_options

SHIPPED_PYTHON = "./environment/bin/python"
BASE_OVERHEAD_MB = 512  # beside the tasks' budgets: the JVM's own overhead, and Python's daemon


@dataclass(frozen=True)
class Plan:
    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    archives: list[Archive] = field(default_factory=list)  # to make before the command runs

    def __str__(self) -> str:
        variables = [f"{name}={shlex.quote(value)}" for name, value in self.variables.items()]
        return " ".join([*variables, shlex.join(self.command)])


def main(arguments: list[str]) -> None:
    plan = make_plan([word for word in arguments if word != "--dry-run"])
    if "--dry-run" in arguments:
        print(plan)
        return
    if Path(plan.command[0]).is_relative_to(sys.prefix) and "SPARK_HOME" in plan.variables:
        require_java()  # another Spark than .venv's has its own idea of the right Java
    for archive in plan.archives:
        archive.make()
    os.execve(plan.command[0], plan.command, os.environ | plan.variables)


def make_plan(arguments: list[str]) -> Plan:
    words, job = _split(arguments)
    settings = parse_job(job)  # a mistyped option should not wait for the cluster
    spark_home = Path(findspark.find())
    options = read_options(words, spark_home)
    remote = options.given.get("spark.remote") or os.environ.get("SPARK_REMOTE")
    if not words or remote:
        if remote and len(words) > 2 * ("spark.remote" in options.given):
            raise SettingsError("A Spark Connect server has its own settings: give --remote URL alone.")
        variables = {"SPARK_REMOTE": remote} if remote else {}
        return Plan([str(Path(sys.executable).with_name("recsys-spark")), *job], variables)

    spark_submit = spark_home / "bin" / "spark-submit"
    if not spark_submit.is_file():
        raise SettingsError(f"There is no {spark_submit}. Set SPARK_HOME to Spark's folder, or unset it.")
    _refuse_unsupported(options)
    archives: list[Archive] = []
    if options.is_local:
        added = _local_options(options, settings)
    else:
        added, archives = _code_options(options)
        added += _memory_options(options, settings.task_memory)
    added += [] if settings.verbose else _confs(options.properties, {"spark.log.level": "WARN"})
    if options.is_cluster_mode:
        files, job = _with_files_shipped(
            job, {f"--{name}": getattr(settings, name, None) for name in ("exclude", "only")}
        )
        added += options.extended("--files", files)
    launcher = ROOT / "jobs" / f"{job[0].replace('-', '_')}.py"
    command = [str(spark_submit), *options.words, *added, str(launcher), *job[1:]]
    return Plan(command, {"SPARK_HOME": str(spark_home)}, archives)


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """spark-submit's options, and the job with its own."""
    end = arguments.index("--") if "--" in arguments else -1
    words, job = arguments[: max(end, 0)], arguments[end + 1 :]
    if not job or job[0] not in JOBS:
        raise SettingsError(
            "Put `--` and then a job after spark-submit's options, as in `--master yarn -- build`. "
            f"The jobs are {', '.join(JOBS)}; other commands do not use Spark."
        )
    return words, job


def _refuse_unsupported(options: SparkOptions) -> None:
    if options.is_cluster_mode and (options.is_local or options.master.startswith("spark://")):
        raise SettingsError(
            f"Spark itself has no cluster deploy mode for Python on the master {options.master}, only on "
            "YARN and Kubernetes. Leave out --deploy-mode cluster: the driver then runs on this machine."
        )


def _local_options(options: SparkOptions, settings: RuntimeSettings) -> list[str]:
    """The sizing that `recsys-spark` gives itself. It must be known before spark-submit starts Java."""
    sizing = local_options(settings.task_memory)
    return _confs(options.properties, sizing) + _confs(
        options.given, {"spark.pyspark.python": sys.executable}
    )


def _code_options(options: SparkOptions) -> tuple[list[str], list[Archive]]:
    """Options that give every process the package and its dependencies, and the archives that they name."""
    archives = [package_archive()]
    added = options.extended("--py-files", [archives[0].path.as_uri()])
    python = options.given.get("spark.pyspark.python", SHIPPED_PYTHON)
    if options.environment:
        added += options.extended("--archives", [f"{_uri(options.environment)}#environment"])
    elif "spark.pyspark.python" not in options.given:  # else the nodes have a Python of their own
        archives.append(environment_archive())
        added += options.extended("--archives", [f"{archives[1].path.as_uri()}#environment"])
    # Properties rather than PYSPARK_PYTHON, which a cluster's spark-env.sh often overwrites.
    pythons = {
        "spark.pyspark.python": python,
        "spark.pyspark.driver.python": python if options.is_cluster_mode else sys.executable,
    }
    if options.master == "yarn" and options.is_cluster_mode:
        pythons["spark.yarn.appMasterEnv.PYSPARK_PYTHON"] = python
    return added + _confs(options.given, pythons), archives


def _memory_options(options: SparkOptions, task_memory_mb: float) -> list[str]:
    """YARN and Kubernetes kill an executor whose Python tasks outgrow its overhead: 10% of the heap."""
    if options.master != "yarn" and not options.master.startswith("k8s:"):
        return []
    cores = options.properties.get("spark.executor.cores", "1")
    if not cores.isdigit():
        raise SettingsError(f"--executor-cores {cores!r}: it should be a whole number.")
    overhead = round(int(cores) * task_memory_mb) + BASE_OVERHEAD_MB
    return _confs(options.properties, {"spark.executor.memoryOverhead": f"{overhead}m"})


def _with_files_shipped(job: list[str], files: dict[str, str | None]) -> tuple[list[str], list[str]]:
    """The URIs for --files, and the job with those files named as its driver will find them."""
    finder = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--config", *files):
        finder.add_argument(flag)
    named, rest = finder.parse_known_args(job)
    uris = []
    for flag, path in ({"--config": named.config} | files).items():
        if path and Path(path).is_file():
            uris.append(Path(path).absolute().as_uri())
            path = Path(path).name
        rest += [flag, path] if path else []
    return uris, rest


def _confs(already_set: dict[str, str], wanted: dict[str, str]) -> list[str]:
    pairs = [f"{key}={value}" for key, value in wanted.items() if key not in already_set]
    return [word for pair in pairs for word in ("--conf", pair)]


def _uri(archive: str) -> str:
    if ":/" in archive:
        return archive
    if not Path(archive).is_file():
        raise SettingsError(f"--environment {archive}: there is no such file.")
    return Path(archive).absolute().as_uri()


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except click.exceptions.Exit:  # the job's --help
        pass
    except click.ClickException as error:
        sys.exit(f"Error: {error.format_message()}")
    except RecsysError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
