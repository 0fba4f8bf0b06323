"""Clusters and Spark Connect: blocks are binary rows of a DataFrame, and travel in Spark's shuffle.

A stage is one `mapInArrow`, so a chain of stages is one query, which runs when something is collected.
"""

from __future__ import annotations

import json
import math
import uuid
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, Self

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from recsys_spark.engine import chunks, scratch
from recsys_spark.engine.exchange import (
    Batches,
    Blocks,
    Exchange,
    Keys,
    PartitionFunction,
    Partitions,
    StageInput,
    StageOutput,
    as_frame,
    map_in_arrow,
)
from recsys_spark.engine.partitioning import partition_keys
from recsys_spark.engine.platform import try_persist
from recsys_spark.engine.storage import literal_path, spark_uri
from recsys_spark.engine.tables import spark_schema, takes_arrow
from recsys_spark.engine.workers import freeze_imports
from recsys_spark.settings.runtime import RuntimeSettings

BYTES_PER_COLLECT = 96 * 2**20  # well under a spark.driver.maxResultSize of 256m
BYTES_PER_PUT = 32 * 2**20
ORDER = ["key", "writer", "position"]


class ShuffleOutput(StageOutput):
    def __init__(
        self, exchange: ShuffleExchange, rows: DataFrame, n_tasks: int | None, pending: tuple[str, ...] = ()
    ) -> None:
        self._exchange, self._rows, self.n_tasks, self._pending = exchange, rows, n_tasks, pending
        self._release: Callable[[], object] | None = None
        self._is_cached = False

    def shuffled(self, keys: Keys) -> StageInput:
        readers: list[list[int]] = [[] for _ in range(1 + max(max(some, default=0) for some in keys))]
        for task, of_task in enumerate(keys):
            for key in of_task:
                readers[key].append(task)
        summary_reader = F.array(F.col("writer") % len(keys))
        tasks = F.when(F.col("key") < 0, summary_reader).otherwise(_look_up(readers, "array<int>", "key"))
        return self._input(_to_tasks(self._rows.withColumn("task", F.explode(tasks)), len(keys)), len(keys))

    def by_writer(self) -> StageInput:
        rows = self._rows.where("key >= 0").withColumn("task", F.col("writer"))
        n_tasks = self.n_tasks or 1
        # Files are split and grouped by size, so there a partition is no longer one writer's. And with
        # nothing stored, a task would run both stages, each in a Python worker of its own.
        return self._input(rows if self._is_cached else _to_tasks(rows, n_tasks), n_tasks)

    def union(self, other: Self, offset: int) -> Self:
        rows = self._rows.union(other._rows.withColumn("key", F.col("key") + offset))
        return type(self)(self._exchange, rows, None, self._take_pending() + other._take_pending())

    def collect(self, n_bytes: int = 0) -> Iterator[Any]:
        n_jobs = math.ceil(n_bytes / BYTES_PER_COLLECT)
        if n_jobs > 1:
            self.keep()
        shares = [f"key >= 0 AND position % {n_jobs} = {share}" for share in range(n_jobs)]
        return (block for _, block in self._collect(shares if n_jobs > 1 else ["key >= 0"]))

    def collect_summaries(self) -> Blocks:
        return self._collect(["key < 0"])

    def keep(self) -> Self:
        """Under --scratch if it is given, else in Spark's cache. Failing both, Spark recomputes."""
        if self._release is None:
            if self._exchange.scratch:
                self._write_to(f"{self._exchange.scratch.rstrip('/')}/{scratch.new_name()}")
            elif try_persist(self._rows):
                self._release, self._is_cached = self._rows.unpersist, True
                self._exchange.kept.append(self)
        return self

    def compute(self) -> Self:
        if self.keep()._is_cached:
            self._collect(["position < 0"])  # no row passes, but Spark must fill the cache to find that out
        return self

    def release(self) -> None:
        if self._release:
            self._release()
            self._release = None
            self._exchange.kept.remove(self)

    def _input(self, rows: DataFrame, n_tasks: int) -> StageInput:
        columns = rows.select("task", "key", "last", "chunk")
        return StageInput(columns, chunks.from_chunks, n_tasks, self._take_pending())

    def _collect(self, conditions: list[str]) -> Blocks:
        with self._exchange.running(self._take_pending()):
            parts = [_as_table(self._rows.where(condition).collect()) for condition in conditions]
        rows = pa.concat_tables(parts).sort_by([(name, "ascending") for name in ORDER])
        by_writer = chunks.from_chunks(rows.append_column("task", rows["writer"]).to_batches())
        return (block for _, blocks in by_writer for block in blocks)

    def _write_to(self, path: str) -> None:
        spark = self._exchange.spark
        # Spark Connect has no call that deletes; overwriting with nothing frees the space anywhere.
        self._release = lambda: spark.range(0).write.mode("overwrite").parquet(path)
        self._exchange.kept.append(self)
        with self._exchange.running(self._take_pending()):
            self._rows.write.option("parquet.enable.dictionary", "false").parquet(path)
        self._rows = spark.read.schema(spark_schema(chunks.SCHEMA)).parquet(literal_path(path))

    def _take_pending(self) -> tuple[str, ...]:
        pending, self._pending = self._pending, ()
        return pending


class ShuffleExchange(Exchange):
    nanoseconds_per_byte = 10.0

    def __init__(self, spark: SparkSession, settings: RuntimeSettings) -> None:
        super().__init__(spark, settings)
        self.scratch = settings.scratch and spark_uri(spark, settings.scratch)
        self.kept: list[StageOutput] = []

    def put(self, blocks: Blocks) -> StageOutput:
        rows = pa.Table.from_batches(chunks.to_chunks(0, blocks), chunks.SCHEMA)
        # A local DataFrame travels inside its tasks, which spark.rpc.message.maxSize limits to 128 MB.
        step = BYTES_PER_PUT // chunks.CHUNK_BYTES
        frames = [self._local_frame(rows[start : start + step]) for start in range(0, len(rows) + 1, step)]
        return ShuffleOutput(self, reduce(lambda first, second: first.union(second), frames), 1)

    def _local_frame(self, rows: pa.Table) -> DataFrame:
        data = rows if takes_arrow() else list(zip(*rows.to_pydict().values(), strict=True))
        return self.spark.createDataFrame(data, spark_schema(chunks.SCHEMA))

    def close(self) -> None:
        for output in self.kept[::-1]:
            output.release()

    def _run(
        self,
        label: str,
        partitions: Partitions,
        run_partition: PartitionFunction,
        n_tasks: int | None,
        pending: tuple[str, ...],
    ) -> StageOutput:
        # Spark's cache matches equal plans, and would give this stage an earlier job's view of a table.
        def run(batches: Batches, _unique: uuid.UUID = uuid.uuid4()) -> Batches:  # noqa: B008
            for writer, blocks in run_partition(batches):
                yield from chunks.to_chunks(writer, blocks)
            for _ in batches:  # Spark discards a worker that leaves input unread
                pass
            freeze_imports()

        rows = map_in_arrow(as_frame(self.spark, partitions), run, spark_schema(chunks.SCHEMA))
        label += f" ({n_tasks:,} tasks)" if n_tasks and n_tasks > 1 else ""
        return ShuffleOutput(self, rows, n_tasks, (*pending, label))


def _to_tasks(rows: DataFrame, n_tasks: int) -> DataFrame:
    partition_key = _look_up(partition_keys(n_tasks), "int", "task")
    return rows.repartition(n_tasks, partition_key).sortWithinPartitions("task", *ORDER)


def _look_up(values: list[Any], element_type: str, index_column: str) -> Column:
    """`values[index]` as a column, or null. The JSON becomes a constant; a join would need a job."""
    return F.get(F.from_json(F.lit(json.dumps(values)), f"array<{element_type}>"), index_column)


def _as_table(rows: list[Any]) -> pa.Table:
    columns = [pa.array([row[i] for row in rows], field.type) for i, field in enumerate(chunks.SCHEMA)]
    return pa.table(columns, schema=chunks.SCHEMA)
