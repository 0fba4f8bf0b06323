"""The `runs` and `rollback` commands."""

from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import click

from recsys_spark import hints, terminal
from recsys_spark.cli import options
from recsys_spark.store.attempts import Attempt, attempts
from recsys_spark.store.folders import open_folder
from recsys_spark.store.prune import prune
from recsys_spark.store.rollback import roll_back
from recsys_spark.store.runs import StoredRun, published_runs, required_run


@click.command()
@click.option("--prune", "pruning", is_flag=True, help="First delete what the last job could not.")
@options.model_option
@options.json_option
def runs(pruning: bool, model_uri: str, as_json: bool) -> None:
    """List the runs, failed ones too, and the current path of each table."""
    folder = open_folder(model_uri)
    unpublished = attempts(folder)
    if pruning or not unpublished:
        current = required_run(model_uri)
        if pruning:
            prune(folder, current.manifest.settings["keep_runs"])
    published = list(published_runs(folder))
    if as_json:
        summaries = [_summary(run, current=run is published[0]) for run in published]
        empty: dict[str, Any] = {"number": None, "current": False, "tables": {}}
        terminal.print_json(summaries + [asdict(attempt) | empty for attempt in unpublished])
        return
    if published:
        terminal.print_table("Runs, the current one first", map(_line, published))
        click.echo()
        _print_tables(published[0])
    if unpublished:
        click.echo()
        terminal.print_table("Runs that published nothing, the latest first", map(_attempt_line, unpublished))


@click.command()
@click.option("--to", "number", type=int, help="The run to go to. [default: the last of the build before]")
@click.option("--repoint-tables", is_flag=True, help="Also repoint the views of --table-prefix. Uses Spark.")
@options.model_option
@options.json_option
def rollback(number: int | None, repoint_tables: bool, model_uri: str, as_json: bool) -> None:
    """Go back to the build before the current one."""
    with ExitStack() as stack:
        spark = None
        if repoint_tables:
            from recsys_spark.engine.session import spark_session

            spark = stack.enter_context(spark_session())
        current = required_run(model_uri, spark)
        restored = roll_back(current, number, spark)
    manifest = restored.manifest
    terminal.note(f"Rolled back to run {manifest.restores}, now published as run {manifest.number}.")
    if current.manifest.exclusions and current.manifest.exclusions != manifest.exclusions:
        terminal.note("It blocks what it did at the time. Give a later --exclude or --min-mean again.")
    if manifest.table_prefix and not repoint_tables:
        command = hints.command("rollback", "--to", manifest.number, "--repoint-tables", model=model_uri)
        terminal.note(
            f"The views {manifest.table_prefix}_* have not moved. "
            f"Where Spark sees that catalog, run\n  {command}"
        )
    if as_json:
        terminal.print_json(_summary(restored, current=True))
    else:
        _print_tables(restored)


def _summary(run: StoredRun, current: bool) -> dict[str, Any]:
    summary: dict[str, Any] = asdict(run.manifest) | {
        "status": "published",
        "current": current,
        "simulated": run.manifest.simulated,
    }
    for name, table in summary["tables"].items():
        table["path"] = run.path(name)
    return summary


def _line(run: StoredRun) -> dict[str, Any]:
    manifest = run.manifest
    return {
        "run": manifest.number,
        "build": manifest.build,
        "published (UTC)": manifest.published_at[:19].replace("T", " "),
        "job": f"rollback to {manifest.restores}" if manifest.restores else manifest.job,
        "ratings": manifest.figures.get("n_ratings"),
        "items": manifest.figures.get("n_items"),
        "input": f"{manifest.source.get('data', '')}{' (simulated)' if manifest.simulated else ''}",
    }


def _attempt_line(attempt: Attempt) -> dict[str, Any]:
    started = attempt.started_at[:19].replace("T", " ")
    return {"started (UTC)": started, "job": attempt.job, "status": attempt.status, "cause": attempt.cause}


def _print_tables(run: StoredRun) -> None:
    tables = run.manifest.tables.items()
    rows = ({"table": name, "rows": table.rows, "path": run.path(name)} for name, table in tables)
    terminal.print_table(f"Tables of run {run.manifest.number}", rows)
