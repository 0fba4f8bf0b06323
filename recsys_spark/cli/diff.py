"""The `diff` command."""

from typing import Any

import click

from recsys_spark import terminal
from recsys_spark.cli import options
from recsys_spark.lookup.diff import compare
from recsys_spark.store.runs import build_before, numbered_run, published_runs, required_run
from recsys_spark.wording import counted


@click.command()
@click.argument("before", type=int, required=False)
@click.argument("after", type=int, required=False)
@click.option(
    "-n",
    type=click.IntRange(1, 100_000),
    default=10,
    show_default=True,
    help="How much of each list to compare.",
)
@options.model_option
@options.json_option
def diff(before: int | None, after: int | None, n: int, model_uri: str, as_json: bool) -> None:
    """Show what changed from run BEFORE to run AFTER. By default, since the build before."""
    runs = list(published_runs(required_run(model_uri).folder))
    new = runs[0] if after is None else numbered_run(runs, after)
    old = build_before(runs, new) if before is None else numbered_run(runs, before)
    changes = compare(old, new, n)
    if as_json:
        terminal.print_json(changes)
        return
    click.echo(f"From {_named(changes['before'])} to {_named(changes['after'])}")
    _section(
        "Counts", [{"": name, **pair, "change": _change(pair)} for name, pair in changes["counts"].items()]
    )
    settings = [
        {"": name, **{side: _shown(value) for side, value in pair.items()}}
        for name, pair in changes["settings"].items()
    ]
    _section("Settings that changed" if settings else "No setting changed.", settings)
    lists = changes["lists"]
    if lists:
        _section(
            f"Lists, by their first {counted(n, 'entry', 'entries')}",
            [_list_line(*table) for table in lists.items()],
        )
    for name, of_table in lists.items():
        if moved := of_table["moved_most"]:
            rows = [
                {
                    "title": item["title"],
                    "id": str(item["item_id"]),
                    "before": item["before"],
                    "after": item["after"],
                    "change": _change(item),
                }
                for item in moved
            ]
            _section(f"Moved most in {name}: the lists that each is in", rows)


def _named(run: dict[str, Any]) -> str:
    return f"run {run['run']} (build {run['build']}, {run['published_at'][:16].replace('T', ' ')} UTC)"


def _section(heading: str, rows: list[dict[str, Any]]) -> None:
    click.echo()
    terminal.print_table(heading, rows)


def _change(pair: dict[str, Any]) -> str:
    change = (pair["after"] or 0) - (pair["before"] or 0)
    return f"{change:+,}" if change else ""


def _shown(value: object) -> str:
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _list_line(name: str, changes: dict[str, Any]) -> dict[str, Any]:
    share = changes["share_replaced"]
    return {
        "table": name,
        "entries replaced": "-" if share is None else f"{share:.1%}",
        "lists changed": f"{changes['lists_changed']:,} of {changes['lists_in_both']:,}",
        "new lists": changes["lists_added"],
        "lists gone": changes["lists_removed"],
    }
