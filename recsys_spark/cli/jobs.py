"""The Spark jobs as commands. Their options come from the settings classes."""

import logging
import os
import signal
import threading
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from recsys_spark.cli.options import option_for
from recsys_spark.engine.platform import refuse_windows
from recsys_spark.engine.session import spark_session
from recsys_spark.errors import SettingsError, Terminated, interrupt_behind
from recsys_spark.settings.jobs import JOBS, Job


def job_command(name: str) -> click.Command:
    config = click.Option(
        ["--config"], metavar="FILE", help="TOML, with a key for each option. Options here win."
    )
    options = [option_for(field.alias or key, field) for key, field in JOBS[name].model_fields.items()]
    return click.Command(
        name,
        params=[*options, config],
        help=JOBS[name].__doc__,
        callback=lambda **given: _run(name, _settings(name, given)),
    )


def parse_job(arguments: Sequence[str]) -> Job:
    """The settings that a command line, starting with a job's name, stands for."""
    name, *options = arguments
    return _settings(name, job_command(name).make_context(name, options).params)


def _run(name: str, settings: Job) -> None:
    if "SPARK_REMOTE" not in os.environ:  # then the server writes
        refuse_windows()
    if settings.verbose:
        logging.getLogger("recsys_spark").setLevel(logging.DEBUG)
    else:  # PySpark logs a failed query's whole stack, even one that we catch and explain
        for noisy in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            logging.getLogger(noisy).disabled = True
    module = f"recsys_spark.pipelines.{name.replace('-', '_')}"
    with _sigterm_as_an_error(), spark_session(settings, meanwhile=lambda: import_module(module)) as spark:
        published = import_module(module).run(spark, settings)
        if name == "build":
            from recsys_spark.cli.welcome import show_a_first_result

            show_a_first_result(published, settings.out)


@contextmanager
def _sigterm_as_an_error() -> Iterator[None]:
    """A scheduler stops a job with SIGTERM, which by default ends Python with no clean-up."""

    def terminate(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one would cut the clean-up short
        logging.root.addHandler(logging.NullHandler())  # or Py4J prints the stack of the interrupted call
        raise Terminated("SIGTERM")

    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM):
        yield  # the caller has a handler of its own
        return
    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    except Exception as error:
        if interrupt := interrupt_behind(error):
            raise interrupt from None
        raise
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _settings(name: str, given: dict[str, Any]) -> Job:
    typed = {key: value for key, value in given.items() if value is not None}
    config = typed.pop("config", None)
    settings = JOBS[name].parse((_read_config(config) if config else {}) | typed)
    if config and (to := getattr(settings, "to", None)) and Path(to).exists() and Path(to).samefile(config):
        raise SettingsError(f"--to {to} would replace the --config file. Name another file.")
    return settings


def _read_config(path: str) -> dict[str, Any]:
    try:
        values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"--config {path} cannot be read as TOML: {error}") from None
    return {key.replace("-", "_"): value for key, value in values.items()}
