"""A result table that stays in blocks until it is written or used."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from recsys_spark.engine.exchange import (
    SUMMARY,
    Batches,
    Blocks,
    Exchange,
    StageInput,
    as_frame,
    map_in_arrow,
)
from recsys_spark.engine.platform import is_local
from recsys_spark.engine.storage import Destination
from recsys_spark.engine.versions import page_checksums, version_of
from recsys_spark.errors import ModelError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import DataType, StructType

ROWS_PER_GROUP = 2**17  # small enough that a look-up of one item reads little


class Writable(Protocol):
    def write(self, destination: Destination) -> int | None:
        """The number of rows written, or None if Spark wrote them."""


@dataclass(frozen=True)
class LazyTable:
    """Each task of `source` turns its blocks into Arrow tables by calling `expand`."""

    exchange: Exchange
    label: str
    schema: pa.Schema
    source: StageInput
    expand: Callable[[int, Blocks], Iterable[pa.Table]]
    rows_per_group: int = ROWS_PER_GROUP

    def to_frame(self) -> DataFrame:
        read, expand, schema = self.source.read, self.expand, self.schema

        def to_rows(batches: Batches) -> Batches:
            for index, blocks in read(batches):
                for table in expand(index, blocks):
                    yield from table.cast(schema).to_batches(ROWS_PER_GROUP)

        return map_in_arrow(
            as_frame(self.exchange.spark, self.source.partitions), to_rows, spark_schema(schema)
        )

    def write(self, destination: Destination) -> int | None:
        """Where they can, tasks write the files themselves, which keeps the rows out of the JVM."""
        if not destination.tasks_can_write:
            options = {"parquet.block.row.count.limit": str(self.rows_per_group)}
            with self.exchange.running((*self.source.pending, self.label)):
                self.to_frame().write.options(**options).parquet(destination.uri)
            return None
        expand, schema, rows_per_group = self.expand, self.schema, self.rows_per_group

        def task(index: int, blocks: Blocks) -> Blocks:
            yield SUMMARY, _write_part(destination, index, schema, expand(index, blocks), rows_per_group)

        output = self.exchange.run(self.label, self.source, task)
        n_rows = self.exchange.summaries(output).get(SUMMARY)
        output.release()
        return _write_part(destination, 0, schema, []) if n_rows is None else n_rows


@dataclass(frozen=True)
class DriverTable:
    """A table that the driver holds."""

    exchange: Exchange
    table: pa.Table

    def to_frame(self) -> DataFrame:
        if takes_arrow() and not is_local(self.exchange.spark):
            frame = self.exchange.spark.createDataFrame(self.table, spark_schema(self.table.schema))
            return frame.coalesce(self.exchange.cores)  # else the driver computes any projection of it
        return self._distributed().to_frame()

    def write(self, destination: Destination) -> int | None:
        if destination.filesystem is None:
            return self._distributed().write(destination)
        return _write_part(destination, 0, self.table.schema, [self.table])

    def _distributed(self) -> LazyTable:
        source = self.exchange.put([(0, self.table)]).by_writer()
        return LazyTable(self.exchange, "Writing a table", self.table.schema, source, _as_tables)


def _as_tables(_: int, blocks: Blocks) -> Iterable[pa.Table]:
    return (table for _, table in blocks)


def takes_arrow() -> bool:
    """Whether `createDataFrame` does. A list of rows costs the executors a Python worker of its own."""
    return version_of("pyspark") >= (4, 0)


def spark_schema(schema: pa.Schema) -> StructType:
    from pyspark.sql import types

    plain = {
        pa.bool_(): types.BooleanType,
        pa.int32(): types.IntegerType,
        pa.int64(): types.LongType,
        pa.float32(): types.FloatType,
        pa.float64(): types.DoubleType,
        pa.string(): types.StringType,
        pa.binary(): types.BinaryType,
    }

    def convert(kind: pa.DataType) -> DataType:
        if pa.types.is_struct(kind):
            return spark_schema(pa.schema(list(kind)))
        return types.ArrayType(convert(kind.value_type)) if pa.types.is_list(kind) else plain[kind]()

    return types.StructType([types.StructField(field.name, convert(field.type)) for field in schema])


def _write_part(
    destination: Destination,
    index: int,
    schema: pa.Schema,
    tables: Iterable[pa.Table],
    rows_per_group: int = ROWS_PER_GROUP,
) -> int:
    """Under a hidden name first, because Spark may run a task twice, and kill either attempt."""
    filesystem, folder, n_rows = destination.filesystem, destination.path, 0
    assert filesystem is not None
    draft = f"{folder}/.{uuid.uuid4().hex}.draft"
    try:
        filesystem.create_dir(folder)
        with pq.ParquetWriter(draft, schema, filesystem, **_parquet_options(schema)) as writer:
            for table in filter(len, tables):
                writer.write_table(table.cast(schema), row_group_size=rows_per_group)
                n_rows += len(table)
        filesystem.move(draft, f"{folder}/part-{index:05}.parquet")
    except OSError as error:
        raise ModelError(f"Cannot write to {destination.uri}: {error}") from None
    return n_rows


def _parquet_options(schema: pa.Schema) -> dict[str, Any]:
    prose = [field.name for field in schema if field.type == pa.string() and not field.name.endswith("_id")]
    incompressible = ("score", "timestamp")
    return {
        "use_dictionary": [*prose, "rating"],
        "column_encoding": {"timestamp": "DELTA_BINARY_PACKED"},
        "compression": {
            name: "none" if name in incompressible else "snappy" for name in _leaf_columns(schema)
        },
        "write_statistics": schema.names[:1],  # look-ups filter on the first column
        **page_checksums("write_page_checksum"),
    }


def _leaf_columns(schema: pa.Schema) -> list[str]:
    return [field.name + (".list.element" if pa.types.is_list(field.type) else "") for field in schema]
