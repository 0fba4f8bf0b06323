"""The `top` and `export` commands."""

from pathlib import Path
from typing import Any

import click

from recsys_spark import terminal
from recsys_spark.cli import options
from recsys_spark.lookup.charts import least_ratings
from recsys_spark.lookup.items import Filters, Row, display_title
from recsys_spark.lookup.model import Model
from recsys_spark.store.export import export_table
from recsys_spark.store.runs import required_run
from recsys_spark.wording import counted

BAR_WIDTH = 20


@click.command()
@options.filter_options
@options.count_option
@options.model_option
@options.json_option
def top(n: int, model_uri: str, as_json: bool, **filter_options: Any) -> None:
    """Chart the most rated and the best rated items."""
    model, filters = Model.open(model_uri), Filters(**filter_options)
    most, best = model.top_rows("most-rated", n, filters), model.top_rows("best-rated", n, filters)
    if model.simulated:
        terminal.note(terminal.SIMULATED)
    if not most:
        terminal.note("No rated item passes the filters." if filters else "The model holds no ratings.")
    if as_json:
        charts = {"most-rated": most, "best-rated": best}
        terminal.print_json([{**row, "chart": chart} for chart, rows in charts.items() for row in rows])
        return
    label = " (simulated ratings)" if model.simulated else ""
    if most:
        terminal.print_table(f"Most rated{label}", _with_bars(most))
    if best:
        least = least_ratings(model.index, filters)
        click.echo()
        terminal.print_table(
            f"Best rated, of those with at least {counted(least, 'rating')}{label}", _with_bars(best)
        )


def _with_bars(rows: list[Row]) -> list[Row]:
    longest = rows[0]["score"]
    return [
        {
            "#": row["rank"],
            "title": display_title(row),
            "ratings": row["rating_count"],
            "mean": row["mean_rating"],
            "": "█" * round(BAR_WIDTH * row["score"] / longest) if longest > 0 else "",
        }
        for row in rows
    ]


@click.command()
@click.argument("table")
@click.option(
    "--to",
    "target",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write: .parquet, .csv or .jsonl.",
)
@options.model_option
def export(table: str, target: Path, model_uri: str) -> None:
    """Write one TABLE of the model, such as neighbors, to a single file."""
    run = required_run(model_uri)
    n_rows = export_table(run, table, target.expanduser())
    if run.manifest.simulated:
        terminal.note(terminal.SIMULATED)
    terminal.note(f"Wrote {counted(n_rows, 'row')} of {table} to {target}.")
