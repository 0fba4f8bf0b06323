"""The `similar` command and its prompt."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Any

import click

from recsys_spark import terminal
from recsys_spark.cli import options
from recsys_spark.errors import NotFoundError, SettingsError
from recsys_spark.lookup.items import Row, display_title
from recsys_spark.lookup.model import Model
from recsys_spark.lookup.neighbors import TABLE_BY
from recsys_spark.lookup.options import NO_OPTIONS, Id, SimilarOptions
from recsys_spark.wording import counted

if TYPE_CHECKING:
    from collections.abc import Iterator


class _TakesNegativeNumbers(click.Command):
    """Without a catalog a title is an id, and Click would take `-42` for an option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        valued = {
            name for p in self.params if isinstance(p, click.Option) and not p.is_flag for name in p.opts
        }
        words = [
            f" {word}" if re.match(r"-\d", word) and before not in valued else word
            for before, word in zip(["", *args], args, strict=False)
        ]
        return super().parse_args(ctx, words)


@options.list_options(SimilarOptions)
@click.command(cls=_TakesNegativeNumbers)
@click.argument("title", nargs=-1)
@click.option("--id", "item_id", help="The item's id, in place of a title.")
@click.option(
    "--by", type=click.Choice(sorted(TABLE_BY)), help="Which table to use. [default: the last built]"
)
@options.count_option
@options.model_option
@options.json_option
def similar(
    title: tuple[str, ...],
    item_id: str | None,
    by: str | None,
    n: int,
    model_uri: str,
    as_json: bool,
    **given: Any,
) -> None:
    """List the items most like TITLE. With no title, ask for one again and again."""
    if title and item_id is not None:
        raise SettingsError("Give a title or --id, not both.")
    model = Model.open(model_uri)
    filters = options.parsed(SimilarOptions, given, model)
    model.neighbor_table(by)  # a missing table is worth knowing before the prompt
    if model.simulated:
        terminal.note(terminal.SIMULATED)
    if title or item_id is not None:
        item = choose(model, " ".join(title).strip()) if item_id is None else model.item(item_id)
        show_similar(model, item["item_id"], n, by, filters, as_json)
        return
    for typed in _prompt():
        try:
            show_similar(model, choose(model, typed)["item_id"], n, by, filters, as_json)
        except NotFoundError as error:
            terminal.note(str(error))


def choose(model: Model, typed: str) -> Row:
    """The item meant by a title or by `id:1`. Prints its choice unless the match is exact and unique."""
    if typed.lower().startswith("id:"):
        return model.item(typed[3:].strip())
    item, exact, others = model.resolve(typed)
    if others or not exact:
        terminal.note(f"Taking {typed!r} to mean {_named(item)}.")
    if others:
        terminal.note("It could also be:")
        for other in others:
            terminal.note(f"  {_named(other)}, {counted(other['rating_count'] or 0, 'rating')}")
    return item


def show_similar(
    model: Model,
    item_id: Id,
    n: int,
    by: str | None = None,
    filters: SimilarOptions = NO_OPTIONS,
    as_json: bool = False,
) -> None:
    item, table = model.item(item_id), model.neighbor_table(by)
    rows = model.similar_rows(item_id, n, by, filters)
    source = [table.name, table.measure, "simulated ratings" if model.simulated else None]
    heading = f"Like {_named(item)}, from {', '.join(filter(None, source))}"
    if as_json:
        terminal.note(heading)
        terminal.print_json(rows)
    elif rows:
        terminal.print_table(heading, map(_shown, rows))
    if len(rows) < n:
        why = model.why_short(item_id, by, len(rows)).replace("for this item in", f"for {_named(item)} in")
        # With no rows, the reason is the whole answer.
        terminal.note(why) if rows or as_json else click.echo(terminal.printable(why))


def _shown(row: Row) -> Row:
    closeness = "distance" if "distance" in row else "score"
    return {
        "#": row["rank"],
        "title": display_title(row),
        closeness: row[closeness],
        "support": row["support"],
        "id": str(row["item_id"]),
    }


def _named(item: Row) -> str:
    return f"{display_title(item)} [id {item['item_id']}]"


def _prompt() -> Iterator[str]:
    """Lines until an empty one, or the end of the input. Piped lines get no prompt, and may be blank."""
    if not sys.stdin.isatty():
        yield from filter(None, map(str.strip, sys.stdin))
        return
    terminal.note("Type a title, or id:1. An empty line ends.")
    try:
        while typed := click.prompt("\nTitle", default="", show_default=False, err=True).strip():
            yield typed
    except click.Abort:
        terminal.note("")
