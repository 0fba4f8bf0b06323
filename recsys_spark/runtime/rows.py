"""A result table that stays packed until it is written or used."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from recsys_spark.runtime.platform import is_local
from recsys_spark.runtime.workspace import TO_DRIVER, Batches, Keys, Shelf, Workspace, Yielded, as_frame

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

ROWS_PER_GROUP = 2**17  # small enough that a look-up of one item reads little


@dataclass(frozen=True)
class Rows:
    """For each list of `keys`, a task turns those parcels into Arrow tables by calling `expand`."""

    work: Workspace
    label: str
    schema: pa.Schema
    shelf: Shelf
    keys: Keys
    expand: Callable[[int, Iterator[Any]], Iterable[pa.Table]]

    @staticmethod
    def of(work: Workspace, table: pa.Table) -> Rows:
        """Wrap a table that the driver holds."""
        shelf = work.put([(0, table)])
        return DriverRows(work, "Writing", table.schema, shelf, [[0]], lambda _, tables: tables)

    def to_frame(self) -> DataFrame:
        from pyspark.sql.pandas.types import from_arrow_schema

        tasks, deliveries = self.shelf.deliver(self.keys)
        expand, schema = self.expand, self.schema

        def explode(batches: Batches) -> Batches:
            for index, parcels in deliveries(batches):
                for table in expand(index, parcels):
                    yield from table.cast(schema).to_batches(ROWS_PER_GROUP)

        return as_frame(self.work.spark, tasks).mapInArrow(explode, from_arrow_schema(schema))

    def to_arrow(self) -> pa.Table:
        """Bring all the rows to the driver."""
        schema = self.schema
        tables = self._each_part(lambda _, tables: (table.cast(schema) for table in tables))
        return pa.concat_tables([schema.empty_table(), *tables])

    def write(self, uri: str) -> int:
        """Write Parquet files into a new folder and return the number of rows."""
        folder, schema = self._local_folder(uri), self.schema
        if folder is None:
            options = {"parquet.block.row.count.limit": str(ROWS_PER_GROUP)}
            self.to_frame().write.options(**options).parquet(uri)
            return self.work.spark.read.parquet(uri).count()
        folder.mkdir(parents=True, exist_ok=True)
        counts = self._each_part(lambda index, tables: [_write_part(folder, index, schema, tables)])
        return sum(counts) if counts else _write_part(folder, 0, schema, [])

    def _each_part(self, use: Callable[[int, Iterable[pa.Table]], Iterable[Any]]) -> list[Any]:
        expand = self.expand

        def task(index: int, parcels: Iterator[Any]) -> Yielded:
            return ((TO_DRIVER, note) for note in use(index, expand(index, parcels)))

        shelf = self.work.run_on_shelf(self.label, self.shelf, task, self.keys)
        notes = list(shelf.notes())
        shelf.release()
        return notes

    def _local_folder(self, uri: str) -> Path | None:
        """Where tasks can write the files themselves, which keeps the rows out of the JVM."""
        spark = self.work.spark
        if not is_local(spark):
            return None
        if uri.startswith("file:"):
            return Path("/" + uri.removeprefix("file:").lstrip("/"))
        default_filesystem = spark.sparkContext.getConf().get("spark.hadoop.fs.defaultFS") or "file:"
        return Path(uri).resolve() if "://" not in uri and default_filesystem.startswith("file:") else None


class DriverRows(Rows):
    """Rows that need no Spark job to reach the driver."""

    def _each_part(self, use: Callable[[int, Iterable[pa.Table]], Iterable[Any]]) -> list[Any]:
        return list(use(0, self.shelf.notes(0)))


def _write_part(folder: Path, index: int, schema: pa.Schema, tables: Iterable[pa.Table]) -> int:
    n_rows = 0
    # Dictionaries pay only on prose, scores do not compress, and look-ups filter on the first column.
    prose = [field.name for field in schema if field.type == pa.string() and not field.name.endswith("_id")]
    codecs = {name: "none" if name == "score" else "snappy" for name in _leaf_columns(schema)}
    options = {"use_dictionary": prose, "compression": codecs, "write_statistics": schema.names[:1]}
    with pq.ParquetWriter(folder / f"part-{index:05}.parquet", schema, **options) as writer:
        for table in tables:
            if table.num_rows:
                writer.write_table(table.cast(schema), row_group_size=ROWS_PER_GROUP)
                n_rows += table.num_rows
    return n_rows


def _leaf_columns(schema: pa.Schema) -> list[str]:
    return [field.name + (".list.element" if pa.types.is_list(field.type) else "") for field in schema]
