"""How raw rows reach the tasks. Where tasks can open the files themselves, no row enters the JVM."""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from recsys_spark.engine.chunks import joined_bytes
from recsys_spark.engine.exchange import Batches, Exchange, Partitions, task_indices
from recsys_spark.errors import DataError
from recsys_spark.inputs import spark_files
from recsys_spark.inputs.formats.base import FileSplit
from recsys_spark.inputs.formats.text import TextReader
from recsys_spark.inputs.mapping import ColumnMapping
from recsys_spark.inputs.ratings_files import RatingsFile
from recsys_spark.inputs.validate import RawRows

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

# Each task costs a fixed time here, and a block for every key downstream.
LEAST_TASK_ROWS = 250_000
MOST_TASK_ROWS = 8_000_000
BATCH_ROWS = 500_000
UPLOAD_LIMIT = 2**30


class UnreachableError(DataError):
    """A task lacks a file that the driver has, or the credentials for it."""


@dataclass(frozen=True)
class Route:
    partitions: Partitions
    read: Callable[[Batches], Iterator[RawRows]]  # takes one task's input
    n_tasks: int | None = None


def direct(files: Sequence[RatingsFile], cores: int) -> Route:
    """Each task opens its splits with Arrow."""
    plan = _plan_splits(files, cores)

    def read(batches: Batches) -> Iterator[RawRows]:
        for index in task_indices(batches):
            for file, split in plan[index]:
                listed, found = file.reader.file, file.reader.file.current()
                if found is None or found.size != listed.size:
                    raise UnreachableError(f"A task cannot open {listed.path} as the driver listed it.")
                yield from file.read(split)

    return Route(len(plan), read, len(plan))


def _plan_splits(files: Sequence[RatingsFile], cores: int) -> list[list[tuple[RatingsFile, FileSplit]]]:
    """Large files are cut and small ones grouped, so that the number of tasks is a multiple of `cores`."""
    total = sum(file.estimated_rows for file in files)
    n_tasks = min(ceil(total / LEAST_TASK_ROWS), cores * ceil(total / (cores * MOST_TASK_ROWS)))
    splits = []
    for file in files:
        n_splits = max(1, min(round(file.estimated_rows * n_tasks / total), file.reader.max_splits))
        splits += [(file.estimated_rows / n_splits, file, FileSplit(i, n_splits)) for i in range(n_splits)]

    plan: list[list[tuple[RatingsFile, FileSplit]]] = [[] for _ in range(min(n_tasks, len(splits)))]
    loads = np.zeros(len(plan))
    for n_rows, file, split in sorted(splits, key=lambda entry: -entry[0]):
        lightest = int(loads.argmin())
        plan[lightest].append((file, split))
        loads[lightest] += n_rows
    return plan


def uploaded(exchange: Exchange, files: Sequence[RatingsFile]) -> Route:
    """The driver reads files that a cluster's tasks do not have, such as the sample or a download."""
    if sum(file.reader.file.size for file in files) > UPLOAD_LIMIT:
        raise DataError(
            f"Only the driver can read {files[0].reader.file.folder}, and it sends at most 1 GB to the "
            "cluster. Copy the files to storage that the cluster reads, and pass that as --data."
        )
    n_tasks = min(exchange.cores, ceil(sum(file.estimated_rows for file in files) / LEAST_TASK_ROWS))
    raws = (replace(raw, row_text=None) for file in files for raw in file.read())
    sent = exchange.put((i % n_tasks, zlib.compress(pickle.dumps(raw), 1)) for i, raw in enumerate(raws))
    source = sent.shuffled([[task] for task in range(n_tasks)])
    read_blocks = source.read

    def read(batches: Batches) -> Iterator[RawRows]:
        for _, blocks in read_blocks(batches):
            yield from (pickle.loads(zlib.decompress(data)) for _, data in blocks)

    return Route(source.partitions, read, n_tasks)


def from_frame(frame: DataFrame, mapping: ColumnMapping) -> Route:
    """Spark reads the rows. `frame` has a column for each role."""

    def read(batches: Batches) -> Iterator[RawRows]:
        gathered: list[pa.RecordBatch] = []
        n_gathered = 0
        for batch in batches:
            gathered.append(batch)
            n_gathered += len(batch)
            if n_gathered >= BATCH_ROWS:
                yield RawRows(mapping, pa.Table.from_batches(gathered))
                gathered, n_gathered = [], 0
        if gathered:
            yield RawRows(mapping, pa.Table.from_batches(gathered))

    return Route(frame, read)


def from_lines(spark: SparkSession, files: Sequence[RatingsFile], splittable: bool) -> Route:
    """Spark reads the lines of text files, and tasks parse them.

    Spark's own CSV reader would give other rows than the direct route for titles, ragged rows and quotes.
    """
    by_key = {file.reader.file.spark_key: file for file in files}

    def read(batches: Batches) -> Iterator[RawRows]:
        for (key, offset), group in groupby(runs_of(batches, ["file", "split"]), key=lambda run: run[0]):
            file = by_key[key]
            reader = file.reader
            assert isinstance(reader, TextReader)
            chunks = (_as_utf8(batch["line"], reader) for _, batch in group)
            yield from file.by_role(reader.parse(chunks, file.stored_columns, from_start=offset == 0))

    return Route(spark_files.lines(spark, [file.reader.file for file in files], splittable), read)


def runs_of(batches: Batches, keys: list[str]) -> Iterator[tuple[tuple[Any, ...], pa.RecordBatch]]:
    """The batches, cut wherever one of those integer columns changes, each with the columns' values."""
    for batch in filter(len, batches):
        values = np.stack([batch[key].to_numpy() for key in keys], axis=1)
        starts = [0, *(np.flatnonzero(np.diff(values, axis=0).any(axis=1)) + 1).tolist()]
        for start, end in zip(starts, [*starts[1:], len(batch)], strict=True):
            yield tuple(values[start].tolist()), batch.slice(start, end - start)


def _as_utf8(lines: pa.Array, reader: TextReader) -> bytes:
    text = joined_bytes(lines).to_pybytes()
    try:
        return text.decode(reader.encoding).encode() if reader.encoding else text
    except UnicodeError as error:
        raise DataError(
            f"{reader.file.path} is not {reader.encoding} text ({error}). Check --encoding."
        ) from None
