"""The `runs` and `rollback` commands."""

from dataclasses import asdict
from typing import Any

import click

from recsys_spark import terminal
from recsys_spark.cli import options
from recsys_spark.store.prune import prune
from recsys_spark.store.rollback import roll_back
from recsys_spark.store.runs import StoredRun, published_runs, required_run


@click.command()
@click.option("--prune", "pruning", is_flag=True, help="First delete what the last job could not.")
@options.model_option
@options.json_option
def runs(pruning: bool, model_uri: str, as_json: bool) -> None:
    """List the published runs, newest first, and the current path of each table."""
    current = required_run(model_uri)
    if pruning:
        prune(current.folder, current.manifest.settings["keep_runs"])
    published = list(published_runs(current.folder))
    if as_json:
        terminal.print_json([_summary(run, current=run is published[0]) for run in published])
        return
    terminal.print_table("Runs, the current one first", map(_line, published))
    click.echo()
    _print_tables(published[0])


@click.command()
@click.option("--to", "number", type=int, help="The run to go to. [default: the one before]")
@click.option("--repoint-tables", is_flag=True, help="Also repoint the views of --table-prefix. Uses Spark.")
@options.model_option
@options.json_option
def rollback(number: int | None, repoint_tables: bool, model_uri: str, as_json: bool) -> None:
    """Make the run before the current one current again."""
    if repoint_tables:
        from recsys_spark.engine.session import spark_session

        with spark_session() as spark:
            restored = roll_back(required_run(model_uri, spark), number, spark)
    else:
        restored = roll_back(required_run(model_uri), number)
    manifest = restored.manifest
    terminal.note(f"Rolled back to run {manifest.restores}, now published as run {manifest.number}.")
    if manifest.table_prefix and not repoint_tables:
        terminal.note(
            f"The views {manifest.table_prefix}_* have not moved. Where Spark sees that catalog, run\n"
            f"  recsys-spark rollback --model {model_uri} --to {manifest.number} --repoint-tables"
        )
    if as_json:
        terminal.print_json(_summary(restored, current=True))
    else:
        _print_tables(restored)


def _summary(run: StoredRun, current: bool) -> dict[str, Any]:
    summary = {**asdict(run.manifest), "current": current, "simulated": run.manifest.simulated}
    for name, table in summary["tables"].items():
        table["path"] = run.path(name)
    return summary


def _line(run: StoredRun) -> dict[str, Any]:
    manifest = run.manifest
    origin = manifest.origin.get("ratings") or manifest.origin.get("catalog") or {}
    return {
        "run": manifest.number,
        "published (UTC)": manifest.published_at[:19].replace("T", " "),
        "job": f"rollback to {manifest.restores}" if manifest.restores else manifest.job,
        "ratings": manifest.figures.get("n_ratings"),
        "items": manifest.figures.get("n_items"),
        "input": f"{origin.get('data', '')}{' (simulated)' if manifest.simulated else ''}",
    }


def _print_tables(run: StoredRun) -> None:
    tables = run.manifest.tables.items()
    rows = ({"table": name, "rows": table.rows, "path": run.path(name)} for name, table in tables)
    terminal.print_table(f"Tables of run {run.manifest.number}", rows)
