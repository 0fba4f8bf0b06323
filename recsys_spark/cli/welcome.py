"""How `build` ends: with a few neighbors, and the next commands to try."""

from contextlib import suppress

import click

from recsys_spark import hints
from recsys_spark.cli.similar import show_similar
from recsys_spark.errors import NotFoundError
from recsys_spark.lookup.items import Row
from recsys_spark.lookup.model import Model
from recsys_spark.store.runs import StoredRun
from recsys_spark.terminal import printable


def show_a_first_result(run: StoredRun, out: str | None) -> None:
    model = Model(run)
    item = model.index.describe(0)
    show_similar(model, item["item_id"], n=5)
    name = _as_typed(model, item)
    commands = [["similar", name], ["serve"]]
    if run.manifest.origin["ratings"]:
        scale = model.personal.scale
        # With no rating it is a like, but the text after a `=` would be taken for one.
        rating = f"={scale.high if scale.explicit else 1:g}" if scale.explicit or "=" in name else ""
        commands.insert(1, ["recommend", "--rate", name + rating])
    click.echo("\nTry next:")
    for words in commands:
        click.echo(f"  {printable(hints.command(*words, model=out))}")


def _as_typed(model: Model, item: Row) -> str:
    """The title if a look-up finds this item by it, and else the id."""
    title = item["title"]
    with suppress(NotFoundError):
        is_plain = title == printable(title) and not title.lower().startswith(("-", "id:"))
        if is_plain and model.resolve(title).item == item:
            return title
    return f"id:{item['item_id']}"
