"""The `recsys-spark` command."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

import click

from recsys_spark.errors import RecsysError, Terminated
from recsys_spark.hints import program_name

# A command's module is imported only when it runs, so a look-up never waits for Spark's libraries.
COMMANDS = {
    **dict.fromkeys(["build", "neighbors", "content", "recommend-all", "report", "evaluate", "tune"], "jobs"),
    "similar": "similar",
    "recommend": "recommend",
    "top": "tables",
    "export": "tables",
    "serve": "serve",
    "runs": "runs",
    "rollback": "runs",
    "diff": "diff",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"{__name__}.{COMMANDS[cmd_name]}")
        return module.job_command(cmd_name) if COMMANDS[cmd_name] == "jobs" else getattr(module, cmd_name)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="recsys-spark")
def commands() -> None:
    """Exact similar-item tables and personal recommendations, on Spark. Start with `build`."""


def run(arguments: Sequence[str]) -> None:
    """Run a command. It returns on success, and raises on failure."""
    with _notices_on_stderr():
        commands.main(list(arguments), prog_name=program_name(), standalone_mode=False)


def main(arguments: Sequence[str] | None = None) -> None:
    """The entry point. It never exits on success, which would fail a Databricks task."""
    from recsys_spark.engine.platform import on_databricks

    try:
        run(sys.argv[1:] if arguments is None else arguments)
    except (RecsysError, click.ClickException) as error:
        if on_databricks():  # there, the task's page shows an exception's message and hides an exit's
            raise
        failure = error if isinstance(error, click.ClickException) else click.ClickException(str(error))
        failure.show()
        sys.exit(failure.exit_code)
    except click.Abort as error:
        sys.exit(143 if isinstance(error.__cause__, Terminated) else 130)


@contextmanager
def _notices_on_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("recsys_spark"), logging.StreamHandler(sys.stderr)
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
