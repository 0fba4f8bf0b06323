"""The catalog: each item's title, year, genres and any other fields. It is small, and read on the driver."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from recsys_spark.errors import DataError
from recsys_spark.inputs import lakehouse, locate, movielens_extras
from recsys_spark.inputs.catalog_columns import CatalogColumns, describe_items
from recsys_spark.inputs.catalog_files import collect_table, read_catalog_files, table_checksum
from recsys_spark.inputs.columns import find_column
from recsys_spark.inputs.spark_files import explained, open_table
from recsys_spark.settings.input import FRAME, NONE, InputSettings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Catalog:
    table: pa.Table  # item_id, title, year, genres, and imdb_id where known; one row for each item
    origin: dict[str, Any]
    has_own_ids: bool  # otherwise items are numbered by their row
    as_read: pa.Table  # the same rows, with the catalog's own columns
    _fields: dict[str, Callable[[], pa.Array]]
    rejected: Sequence[dict[str, str]] = ()  # the malformed rows that --max-bad-rows allowed

    @property
    def field_names(self) -> list[str]:
        return list(self._fields)

    def field(self, name: str) -> pa.Array:
        """Each item's values in that field, as lists of text. An empty cell is an empty list."""
        found = None if name.isdecimal() and name not in self._fields else find_column(self.field_names, name)
        if found is None:
            raise DataError(f"{self.origin['data']} has no field {name!r}. It has {', '.join(self._fields)}.")
        try:
            return self._fields[found]()
        except pa.ArrowException:
            raise DataError(
                f"The field {found!r} of {self.origin['data']} is neither text nor a list."
            ) from None


def read_catalog(spark: SparkSession, settings: InputSettings) -> Catalog | None:
    """`--items`, or else the catalog that lies beside the ratings, if there is one."""
    given = settings.items or settings.data
    options = settings.model_dump(include={"title_column", "encoding"}, exclude_defaults=True)
    if given is None or settings.items == NONE:
        return None
    if not settings.items and (given == FRAME or given.startswith(locate.TABLE)):
        return None
    if given.startswith(locate.TABLE):
        return _from_spark_table(open_table(spark, given), given, settings, options)

    found = locate.locate(spark, given, "--items" if settings.items else "--data")
    nearby = locate.beside(spark, found)
    files = locate.catalog_files(found, nearby, is_named=settings.items is not None)
    if not files:
        return None
    rows = lakehouse.current_rows(spark, found, files)
    if not isinstance(rows, list):
        return _from_spark_table(rows, found.name, settings, options)
    files, name = rows, rows[0].path if len(rows) == 1 else rows[0].folder
    if not settings.items and found.name != locate.SAMPLE:
        log.info("The catalog is %s (--items)", name)
    table, rejected = read_catalog_files(spark, files, nearby, settings)
    if rejected:
        log.info("Rows of the catalog left out, malformed: %s", f"{len(rejected):,}")
    items = describe_items(table, name, settings, is_file=True)
    extras = movielens_extras.find(nearby) if files[0].stem == "movies" and items.has_own_ids else {}
    all_files = [*files, *(file for table in extras.values() for file in table)]
    state = locate.state_of(found, all_files)
    read = partial(movielens_extras.read, spark, extras, settings.encoding)
    if "links" in extras and items.imdb_ids is None:
        items.imdb_ids = movielens_extras.imdb_ids(read, items.ids)
    fields = movielens_extras.fields(read, extras, items.ids)
    return replace(_catalog(items, fields, locate.origin(found.name, options, state)), rejected=rejected)


def _from_spark_table(
    frame: DataFrame, name: str, settings: InputSettings, options: dict[str, Any]
) -> Catalog:
    with explained(f"Spark cannot read {name}"):
        table = collect_table(frame, name)
    return _from_table(table, settings, locate.origin(name, options, table_checksum(table)))


def frame_catalog(frame: DataFrame) -> Catalog:
    """A caller's own frame. Its ids keep their type."""
    origin = locate.origin(FRAME, {}, None)
    return _from_table(collect_table(frame, origin["data"]), InputSettings.parse({}), origin)


def _from_table(table: pa.Table, settings: InputSettings, origin: dict[str, Any]) -> Catalog:
    return _catalog(describe_items(table, origin["data"], settings, is_file=False), {}, origin)


def _catalog(
    items: CatalogColumns, more: dict[str, Callable[[], pa.Array]], origin: dict[str, Any]
) -> Catalog:
    columns = {"item_id": items.ids, "title": items.titles, "year": items.years, "genres": items.genres}
    if items.imdb_ids is not None:
        columns["imdb_id"] = items.imdb_ids
    return Catalog(pa.table(columns), origin, items.has_own_ids, items.as_read, more | items.fields)
