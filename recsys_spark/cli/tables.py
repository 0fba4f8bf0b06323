"""The `top` and `export` commands."""

from datetime import UTC, datetime, timedelta
from typing import Any

import click

from recsys_spark import terminal
from recsys_spark.cli import options
from recsys_spark.export.targets import export_table
from recsys_spark.lookup.charts import SINCE, least_ratings, window_start
from recsys_spark.lookup.items import Row, display_title
from recsys_spark.lookup.model import Model
from recsys_spark.lookup.options import Filters
from recsys_spark.store.runs import required_run
from recsys_spark.wording import counted

BAR_WIDTH = 20


@options.list_options(Filters)
@click.command()
@click.option("--since", help=SINCE)
@options.count_option
@options.model_option
@options.json_option
def top(since: str | None, n: int, model_uri: str, as_json: bool, **given: Any) -> None:
    """Chart the most rated and the best rated items."""
    model = Model.open(model_uri)
    filters = options.parsed(Filters, given, model)
    most, best = (model.top_rows(chart, n, filters, since) for chart in ("most-rated", "best-rated"))
    if model.simulated:
        terminal.note(terminal.SIMULATED)
    if not most:
        terminal.note(
            "No rated item passes the filters." if model.index.counts.any() else "The model holds no ratings."
        )
    if as_json:
        charts = {"most-rated": most, "best-rated": best}
        terminal.print_json([{**row, "chart": chart} for chart, rows in charts.items() for row in rows])
        return
    label = " (simulated ratings)" if model.simulated else ""
    if since:
        start = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(
            milliseconds=max(window_start(model.run, since), 0)
        )
        label = f", from {start:%Y-%m-%d %H:%M} UTC{label}"
    if most:
        terminal.print_table(f"Most rated{label}", _with_bars(most, model))
    if best:
        least = least_ratings(model.index_since(since), filters)
        click.echo()
        terminal.print_table(
            f"Best rated, of those with at least {counted(least, 'rating')}{label}", _with_bars(best, model)
        )


def _with_bars(rows: list[Row], model: Model) -> list[Row]:
    longest = rows[0]["score"]
    return [
        {
            "#": row["rank"],
            "title": display_title(row),
            "ratings": row["rating_count"],
            "mean": row["mean_rating"] if model.index.has_marks else None,
            "": "█" * round(BAR_WIDTH * row["score"] / longest) if longest > 0 else "",
        }
        for row in rows
    ]


@click.command()
@click.argument("table")
@click.option(
    "--to", required=True, help="A .parquet, .csv or .jsonl file, or a postgresql:// or redis:// URL."
)
@click.option("--name", help="The table in PostgreSQL, or the keys' name in Redis. [default: TABLE]")
@options.model_option
def export(table: str, to: str, name: str | None, model_uri: str) -> None:
    """Write one TABLE of the model, such as recommendations, to a file, PostgreSQL or Redis."""
    run = required_run(model_uri)
    place = export_table(run, table, to, name)
    if run.manifest.simulated:
        terminal.note(terminal.SIMULATED)
    terminal.note(f"Wrote {counted(run.manifest.tables[table].rows, 'row')} of {table} to {place}.")
