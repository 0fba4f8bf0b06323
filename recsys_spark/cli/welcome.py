"""How `build` ends: with a few neighbors, and the next commands to try."""

import shlex

import click

from recsys_spark.cli.similar import show_similar
from recsys_spark.model import Model
from recsys_spark.store.runs import StoredRun
from recsys_spark.terminal import printable


def show_a_first_result(run: StoredRun, program: str, out: str | None) -> None:
    (item,) = run.read("items", ["item_id", "title"])[:1].to_pylist()
    show_similar(Model(run), item["item_id"], n=5)
    model = ["--model", out] if out else []
    commands = [["similar", item["title"]], ["serve"]]
    if run.manifest.origin["ratings"]:
        commands.insert(1, ["recommend", "--rate", f"{item['title']}=5"])
    click.echo("\nTry next:")
    for command in commands:
        click.echo(f"  {program} {printable(shlex.join(command + model))}")
