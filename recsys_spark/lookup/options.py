"""What a caller can ask of a list. Every option applies before the list is cut to its length."""

from collections.abc import Collection, Iterable
from os import PathLike, fspath
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from recsys_spark.settings.base import Settings
from recsys_spark.settings.lists import DiversitySettings, SeenSettings

Id = int | str


def _ids(given: Any) -> list[Id]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _ids_or_file(given: Any) -> list[Id]:
    if not isinstance(given, str | PathLike):
        return _ids(given)
    from recsys_spark.inputs.id_lists import read_ids

    return list(read_ids(None, fspath(given), "--only"))


class Filters(Settings):
    genre: str | None = Field(None, description="Only items of this genre.")
    min_ratings: int | None = Field(None, ge=0, description="Only items with at least this many ratings.")
    min_mean: float | None = Field(None, description="Only items with at least this mean rating.")
    exclude: Annotated[Collection[Id], PlainValidator(_ids)] = ()
    only: Annotated[Collection[Id], PlainValidator(_ids_or_file)] | None = None


class SimilarOptions(DiversitySettings, Filters):
    pass


class ListOptions(SeenSettings, SimilarOptions):
    """Of a personal list."""


NO_OPTIONS = ListOptions.model_construct()
