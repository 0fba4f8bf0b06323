"""Clusters and Spark Connect: parcels are binary rows of a DataFrame, and travel in Spark's shuffle."""

from __future__ import annotations

import logging
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, Self

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from recsys_spark.runtime.platform import try_persist
from recsys_spark.runtime.workspace import (
    PROGRESS,
    Batches,
    Deliveries,
    Keys,
    Shelf,
    Tasks,
    Workspace,
    Yielded,
    as_frame,
)
from recsys_spark.settings.runtime import RuntimeSettings

log = logging.getLogger(__name__)

# Spark never splits a row when it shuffles or spills, so a parcel is cut into chunks of this size.
CHUNK_BYTES = 2 * 2**20
CHUNKS = "key long, writer long, position long, last boolean, chunk binary"
CHUNK_COLUMNS = [column.split()[0] for column in CHUNKS.split(", ")]


class FrameShelf(Shelf):
    def __init__(self, chunks: DataFrame, release: Callable[[], object] | None = None) -> None:
        self._chunks, self._release = chunks, release

    def fetch(self, keys: Sequence[int]) -> Iterator[Any]:
        # Gathering first costs a small shuffle, and saves a Spark job for each partition of the shelf.
        wanted = self._chunks.where(F.col("key").isin(list(keys))).repartition(1)
        rows = wanted.sortWithinPartitions(*CHUNK_COLUMNS[:3]).select("last", "chunk")
        return _join_chunks(rows.toLocalIterator())

    def deliver(self, keys: Keys) -> tuple[DataFrame, Deliveries]:
        spark, n_tasks = self._chunks.sparkSession, max(len(keys), 1)
        wanted = spark.createDataFrame(list(enumerate(map(list, keys))), "task long, keys array<long>")
        routes = wanted.select("task", F.explode("keys").alias("key"))
        routed = self._chunks.join(F.broadcast(routes.join(_slots(spark, n_tasks), "task", "left")), "key")
        ordered = routed.repartition(n_tasks, "slot").sortWithinPartitions("task", *CHUNK_COLUMNS[:3])
        return ordered.select("task", "last", "chunk"), _deliveries

    def beside(self, other: Self, offset: int) -> Self:
        return type(self)(self._chunks.union(other._chunks.withColumn("key", F.col("key") + offset)))

    def release(self) -> None:
        if self._release:
            self._release()
            self._release = None


class FrameWorkspace(Workspace):
    def __init__(self, spark: SparkSession, settings: RuntimeSettings) -> None:
        super().__init__(spark, settings)
        self._scratch = settings.scratch

    def put(self, parcels: Yielded) -> Shelf:
        return FrameShelf(self.spark.createDataFrame(list(_cut_chunks(parcels, writer=0)), CHUNKS))

    def _store(
        self, label: str, tasks: Tasks, task: Callable[[Batches], Yielded], n_tasks: int | None
    ) -> Shelf:
        def run_task(batches: Batches) -> Batches:
            context = TaskContext.get()
            for row in _cut_chunks(task(batches), writer=context.partitionId() if context else 0):
                yield pa.record_batch([pa.array([value]) for value in row], names=CHUNK_COLUMNS)

        log.info("%s%s", label, f" ({n_tasks:,} tasks)" if n_tasks and n_tasks > 1 else "")
        return self._keep(as_frame(self.spark, tasks).mapInArrow(run_task, CHUNKS))

    def _keep(self, chunks: DataFrame) -> Shelf:
        """Use the scratch path where there is one, else the cache. Failing both, Spark recomputes."""
        if self._scratch:
            path = f"{self._scratch.rstrip('/')}/recsys-spark-{uuid.uuid4().hex}"
            chunks.write.option("maxRecordsPerFile", 64).parquet(path)  # a reader loads a whole file
            # Spark Connect has no call that deletes; overwriting with nothing frees the space anywhere.
            nothing = self.spark.range(0).write.mode("overwrite")
            return FrameShelf(self.spark.read.schema(CHUNKS).parquet(path), lambda: nothing.parquet(path))
        return FrameShelf(chunks, chunks.unpersist if try_persist(chunks) else None)


def _slots(spark: SparkSession, n_tasks: int) -> DataFrame:
    """For each task, a number that Spark hashes to the partition with the task's index.

    Hashing the indices themselves would leave a third of the partitions empty and double up others.
    """
    candidates = spark.range(0, 30 * n_tasks, 1, 1)
    partition = F.expr(f"cast(pmod(hash(id), {n_tasks}) as long)")
    return candidates.groupBy(partition.alias("task")).agg(F.min("id").alias("slot"))


def _cut_chunks(parcels: Yielded, writer: int) -> Iterator[tuple[int, int, int, bool, bytes]]:
    position = 0
    for key, parcel in parcels:
        if key == PROGRESS:  # on a cluster, Spark's own interface shows it
            continue
        data = pickle.dumps(parcel, protocol=5)
        for start in range(0, len(data), CHUNK_BYTES):
            end = start + CHUNK_BYTES
            yield int(key), writer, position, end >= len(data), data[start:end]
            position += 1


def _join_chunks(rows: Iterable[Any]) -> Iterator[Any]:
    chunks = []
    for *_, last, chunk in rows:
        chunks.append(chunk)
        if last:
            yield pickle.loads(b"".join(chunks))
            chunks = []


def _deliveries(batches: Batches) -> Iterator[tuple[int, Iterator[Any]]]:
    rows = (
        [column[i].as_py() for column in batch.columns] for batch in batches for i in range(batch.num_rows)
    )
    return ((task, _join_chunks(of_task)) for task, of_task in groupby(rows, itemgetter(0)))
