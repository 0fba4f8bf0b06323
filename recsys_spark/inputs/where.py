"""`--where`: Spark adds the condition's value to each row, and the validator counts the rows that fail it."""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.exchange import Batches, as_frame, map_in_arrow
from recsys_spark.engine.tables import spark_schema
from recsys_spark.errors import DataError
from recsys_spark.inputs.cells import as_text, numbers, trimmed
from recsys_spark.inputs.columns import find_column
from recsys_spark.inputs.condition import column_types, mentioned, with_types
from recsys_spark.inputs.formats.base import FirstRows
from recsys_spark.inputs.mapping import ColumnMapping
from recsys_spark.inputs.ratings_files import RatingsFile
from recsys_spark.inputs.routes import Route, runs_of
from recsys_spark.inputs.spark_files import quoted
from recsys_spark.inputs.spelling import decimal_mark
from recsys_spark.inputs.times import TimeReader
from recsys_spark.inputs.validate import PASSES, RawRows

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_USED = "where:"  # before a column's name: the role under which it is read for the condition


def select_roles(frame: DataFrame, mapping: ColumnMapping, where: str | None, head: FirstRows) -> DataFrame:
    """A column for each role, and `PASSES` if there is a condition."""
    from pyspark.sql import functions as F

    roles = {role: frame[quoted(name)] for role, name in mapping.columns.items()}
    if not where:
        return frame.select(*(column.alias(role) for role, column in roles.items()))
    text = mentioned(where, [name for name, kind in frame.dtypes if kind == "string"])
    types = column_types(where, frame, {name: head[name] for name in text})
    frame = frame.withColumns({f"_{role}": column for role, column in roles.items()})
    return _with_condition(frame, where, types, [F.col(f"_{role}").alias(role) for role in roles])


def _with_condition(frame: DataFrame, where: str, types: dict[str, str], kept: list) -> DataFrame:
    from pyspark.sql import functions as F

    return with_types(frame, where, types).select(*kept, F.expr(where).alias(PASSES))


@dataclass(frozen=True)
class FileCondition:
    """A condition on files that tasks parse themselves. Their rows pass through the JVM for it."""

    where: str
    types: dict[str, str]  # of the columns that it uses
    decimals: dict[str, str]  # their decimal marks

    @classmethod
    def analyze(
        cls, spark: SparkSession, where: str, file: RatingsFile, decimal: str | None
    ) -> FileCondition:
        head = {**file.reader.first_rows, **{name: [value] for name, value in file.partition.items()}}
        used = {name: head[name] for name in mentioned(where, file.names)}
        columns = spark.range(0).selectExpr(*(f"string(null) AS {quoted(name)}" for name in file.names))
        decimals = {name: decimal or decimal_mark(cells) or "point" for name, cells in used.items()}
        return cls(where, column_types(where, columns, used), decimals)

    def with_its_columns(self, file: RatingsFile) -> RatingsFile:
        columns = dict(file.mapping.columns)
        for name in self.types:
            if (found := find_column(file.names, name)) is None:
                raise DataError(f"--where uses {name}, which {file.mapping.name} lacks.")
            columns[_USED + name] = found
        return replace(file, mapping=replace(file.mapping, columns=columns))

    def apply(
        self, spark: SparkSession, route: Route, files: Sequence[RatingsFile], date_order: str
    ) -> Route:
        """`route` reads `with_its_columns` of each of `files`."""
        mappings = [file.mapping for file in files]
        index_of = {mapping.name: index for index, mapping in enumerate(mappings)}
        roles = dict.fromkeys(f"_{role}" for mapping in mappings for role in mapping.columns)
        carried = {"_file": pa.int64(), "_fault": pa.binary()} | dict.fromkeys(roles, pa.string())
        used = {name: pa.float64() if kind == "double" else pa.string() for name, kind in self.types.items()}
        schema, read_raw = pa.schema(carried | used), route.read

        def batch_of(index: int, n_rows: int, columns: dict[str, pa.Array]) -> pa.RecordBatch:
            columns = columns | {"_file": pa.repeat(index, n_rows)}
            return pa.record_batch(
                [columns.get(f.name, pa.nulls(n_rows, f.type)) for f in schema], schema=schema
            )

        def to_spark(batches: Batches) -> Batches:
            # Ragged rows and errors travel as rows, so that the validator reports them as it always does.
            try:
                for raw in read_raw(batches):
                    index = index_of[raw.mapping.name]
                    own = {f"_{role}": as_text(raw.table[role]) for role in mappings[index].columns}
                    typed = {name: self._column(raw, name, date_order) for name in self.types}
                    yield batch_of(index, len(raw.table), own | typed)
                    if raw.ragged:
                        yield batch_of(index, 1, {"_fault": pa.array([pickle.dumps(raw.ragged)])})
            except DataError as error:
                yield batch_of(0, 1, {"_fault": pa.array([pickle.dumps(error)])})

        def from_spark(batches: Batches) -> Iterator[RawRows]:
            for (index,), batch in runs_of(batches, ["_file"]):
                mapping, ragged = mappings[index], []
                for fault in map(pickle.loads, batch["_fault"].drop_null().to_pylist()):
                    if isinstance(fault, DataError):
                        raise fault
                    ragged += fault
                rows = batch.filter(batch["_fault"].is_null())
                columns = {role: rows[f"_{role}"] for role in mapping.columns}
                yield RawRows(mapping, pa.table(columns | {PASSES: rows[PASSES]}), ragged)

        frame = map_in_arrow(as_frame(spark, route.partitions), to_spark, spark_schema(schema))
        return Route(_with_condition(frame, self.where, self.types, list(carried)), from_spark, route.n_tasks)

    def _column(self, raw: RawRows, name: str, date_order: str) -> pa.Array:
        """Numbers and times are converted here, because Spark does not know their other spellings."""
        text, columns = trimmed(as_text(raw.table[_USED + name])), raw.mapping.columns
        if self.types[name] == "double":
            values = numbers(text, self.decimals[name])
            return pc.if_else(pc.is_nan(values), None, values)  # NaN > 0 in Spark
        if self.types[name] == "string" and columns[_USED + name] == columns.get("time"):
            times = (
                TimeReader(date_order).milliseconds(text, raw.mapping.time_format).cast(pa.timestamp("ms"))
            )
            iso = times.cast(pa.timestamp("s"), safe=False).cast(pa.string())
            return pc.replace_substring(iso, " 00:00:00", "")
        return text
