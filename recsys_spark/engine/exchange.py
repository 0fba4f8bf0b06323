"""Stages whose tasks exchange arrays rather than rows.

A task is a Python function that yields `(key, block)`, where a block is any picklable object. Each task of
the next stage names the keys that it reads. Spark schedules and retries the tasks, and never looks inside
a block.

A negative key marks a *summary*: something small for the driver, such as item totals. Summaries with the
same key are added with `+`. They pass through later shuffles, so the driver asks once for a whole chain of
stages.

Write stages as if they were lazy, which on a cluster they are: `keep` an output that is read twice, and
`release` it only after what depends on it has been computed.
"""

from __future__ import annotations

import logging
import math
import re
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import pyarrow as pa

from recsys_spark import errors
from recsys_spark.engine.cores import task_slots
from recsys_spark.settings.runtime import RuntimeSettings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

log = logging.getLogger(__name__)

SUMMARY = -1
PROGRESS = -(2**31)  # not a summary: the block is the share of its work that the task has done, from 0 to 1
FAN_IN = 8  # the most summaries of one key that the driver, or a task that only adds them, receives

Blocks = Iterable[tuple[int, Any]]
Batches = Iterator[pa.RecordBatch]
Keys = Sequence[Sequence[int]]
Task = Callable[[int, Blocks], Blocks]  # takes its index, and its input by ascending key and writer
Partitions: TypeAlias = "DataFrame | int"  # a number stands for so many partitions that hold their index
PartitionFunction = Callable[[Batches], Iterator[tuple[int, Blocks]]]  # each task's index and blocks


@dataclass(frozen=True)
class StageInput:
    partitions: Partitions
    read: PartitionFunction  # leaves out a task that has no blocks
    n_tasks: int | None  # None for a DataFrame that Spark splits as it likes
    pending: tuple[str, ...] = ()  # the labels of earlier stages that have not run yet


class StageOutput(ABC):
    """The blocks that one stage yields. A block's *writer* is the index of the task that yielded it."""

    n_tasks: int | None

    @abstractmethod
    def shuffled(self, keys: Keys) -> StageInput:
        """A task for each list of keys. The summaries are shared out among those tasks."""

    @abstractmethod
    def by_writer(self) -> StageInput:
        """A task for each writer, with its blocks other than summaries. A cached output needs no shuffle."""

    @abstractmethod
    def union(self, other: Self, offset: int) -> Self:
        """A view of both outputs, which have no summaries, with `offset` added to the keys of `other`."""

    @abstractmethod
    def collect(self, n_bytes: int = 0) -> Iterator[Any]:
        """The blocks other than summaries, by key and writer. `n_bytes` estimates a result that is large."""

    @abstractmethod
    def collect_summaries(self) -> Blocks:
        """Every summary, by key and writer. `Exchange.summaries` bounds their number first."""

    def keep(self) -> Self:
        """Store the blocks when they are first computed."""
        return self

    def compute(self) -> Self:
        """Compute and store the blocks now, so that their inputs can be released."""
        return self

    @abstractmethod
    def release(self) -> None:
        """Free what is stored."""


class Exchange(ABC):
    """Runs stages, and owns what they store."""

    nanoseconds_per_byte: float  # to get a block to a task, which decides when sharing out work pays

    def __init__(self, spark: SparkSession, settings: RuntimeSettings) -> None:
        self.spark = spark
        self.task_memory = int(settings.task_memory * 2**20)

    @cached_property
    def cores(self) -> int:
        return task_slots(self.spark)

    def scan(
        self,
        label: str,
        partitions: Partitions,
        task: Callable[[int, Batches], Blocks],
        n_tasks: int | None = None,
    ) -> StageOutput:
        """A first stage: a task is given the index and the rows of a partition."""

        def run_partition(batches: Batches) -> Iterator[tuple[int, Blocks]]:
            from pyspark import TaskContext

            context = TaskContext.get()
            index = context.partitionId() if context else 0
            yield index, task(index, batches)

        n_tasks = partitions if isinstance(partitions, int) else n_tasks
        return self._run(label, partitions, run_partition, n_tasks, ())

    def run(self, label: str, source: StageInput, task: Task) -> StageOutput:
        """A stage that reads another's output. A task that has no blocks to read is not called."""
        read = source.read

        def run_partition(batches: Batches) -> Iterator[tuple[int, Blocks]]:
            return ((index, _run_task(task, index, blocks)) for index, blocks in read(batches))

        return self._run(label, source.partitions, run_partition, source.n_tasks, source.pending)

    def summaries(self, output: StageOutput) -> dict[int, Any]:
        """The sum of each key's summaries. Many are added in a tree of tasks, as in `RDD.treeReduce`."""
        levels = [output]
        while (n_tasks := levels[-1].n_tasks or 1) > FAN_IN:
            only_summaries = levels[-1].shuffled([[]] * math.ceil(n_tasks / FAN_IN))
            levels.append(self.run("Adding up totals", only_summaries, lambda *_: ()))
        sums = _add_by_key(levels[-1].collect_summaries())
        for level in levels[1:]:
            level.release()
        return sums

    @contextmanager
    def running(self, labels: tuple[str, ...]) -> Iterator[None]:
        """Log the stages that an action runs. If a task raised one of our errors, raise that, not Spark's."""
        started, stages = time.perf_counter(), "; ".join(labels)
        if stages:
            log.info("%s", stages)
        try:
            yield
        except Exception as error:  # classic Spark and Connect share no narrower class
            if ours := re.search(rf"{errors.__name__}\.(\w+): (.*)", str(error)):
                raise getattr(errors, ours[1])(ours[2]) from None
            raise
        log.debug("%s took %.2f s", stages or "Collecting", time.perf_counter() - started)

    @abstractmethod
    def put(self, blocks: Blocks) -> StageOutput:
        """The driver's own data, as the output of one task."""

    @abstractmethod
    def close(self) -> None:
        """Release every output."""

    @abstractmethod
    def _run(
        self,
        label: str,
        partitions: Partitions,
        run_partition: PartitionFunction,
        n_tasks: int | None,
        pending: tuple[str, ...],
    ) -> StageOutput: ...


def as_frame(spark: SparkSession, partitions: Partitions) -> DataFrame:
    """For a number, one row in each of so many partitions, which adaptive execution cannot merge."""
    return spark.range(0, partitions, 1, max(partitions, 1)) if isinstance(partitions, int) else partitions


def map_in_arrow(frame: DataFrame, function: Callable[[Batches], Batches], schema: Any) -> DataFrame:
    """Without the warning about pandas 3 that PySpark gives at every call: no pandas is involved."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
        return frame.mapInArrow(function, schema)


def task_indices(batches: Batches) -> Iterator[int]:
    for batch in batches:
        yield from batch.column(0).to_pylist()


def _run_task(task: Task, index: int, blocks: Blocks) -> Blocks:
    for are_summaries, group in groupby(blocks, lambda pair: pair[0] < 0):
        handle = (lambda _, summaries: _add_by_key(summaries).items()) if are_summaries else task
        yield from handle(index, group)


def _add_by_key(summaries: Blocks) -> dict[int, Any]:
    sums: dict[int, Any] = {}
    for key, summary in summaries:
        sums[key] = sums[key] + summary if key in sums else summary
    return sums
