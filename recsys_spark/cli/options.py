"""The options that commands share, and options from the fields of a settings class."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args, get_origin

import click

from recsys_spark import terminal
from recsys_spark.errors import DataError
from recsys_spark.settings.base import flag
from recsys_spark.settings.lists import ONLY_FILE

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from recsys_spark.lookup.model import Model
    from recsys_spark.lookup.options import Filters

F = TypeVar("F", bound="Filters")

model_option = click.option(
    "--model", "model_uri", default="model", show_default=True, metavar="DIR",
    help="The model folder: a local, Volumes or S3 path.",
)  # fmt: skip
count_option = click.option(
    "-n", type=click.IntRange(min=1), default=10, show_default=True, help="How many rows to list."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def list_options(kind: type[Filters]) -> Callable[[click.Command], click.Command]:
    """Adds an option for each field of `kind`. `parsed` makes one from their values."""

    def add(command: click.Command) -> click.Command:
        fields = {key: field for key, field in kind.model_fields.items() if key not in ("exclude", "only")}
        command.params += [option_for(key, field) for key, field in fields.items()]
        command.params.append(click.Option(["--only"], metavar="FILE", help=ONLY_FILE))
        return command

    return add


def parsed(kind: type[F], given: dict[str, Any], model: Model) -> F:
    options = kind.parse({key: value for key, value in given.items() if value is not None})
    if options.only is not None:
        coverage = model.index.coverage_of(options.only)
        if options.only and not model.index.mask_of(options.only).any():
            raise DataError(f"{coverage} Give one id on each line, or a table with a column such as item_id.")
        terminal.note(coverage)
    return options


def option_for(key: str, field: FieldInfo) -> click.Option:
    """Click only collects the text. Pydantic converts and checks it, as it does for a config file."""
    if field.annotation is bool:
        return click.Option([flag(key)], is_flag=True, default=None, help=field.description)
    kinds = list(_kinds(field.annotation))
    choices = [kind for kind in kinds if isinstance(kind, str)]
    metavar = "|".join(choices) or ("N" if int in kinds or float in kinds else "TEXT")
    default = "" if field.default is None else f" [default: {field.default}]"
    return click.Option([flag(key)], metavar=metavar, help=f"{field.description}{default}")


def _kinds(annotation: Any) -> Iterator[Any]:
    """The plain types and the literal values that an annotation mentions."""
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    elif get_args(annotation):
        for argument in get_args(annotation):
            yield from _kinds(argument)
    else:
        yield annotation
