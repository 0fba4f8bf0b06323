"""Spark tasks that exchange arrays rather than rows.

A task is a Python function that yields `(key, parcel)`, where a parcel is any picklable object. What
one stage yields is a *shelf*, and each task of the next stage names the keys that it wants from it.
Spark schedules and retries the tasks, and never looks inside a parcel.
"""

from __future__ import annotations

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import pyarrow as pa

from recsys_spark.errors import RecsysError
from recsys_spark.runtime.platform import is_local, task_slots
from recsys_spark.settings.runtime import RuntimeSettings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

log = logging.getLogger(__name__)

TO_DRIVER = -1  # the parcel is a note for the driver
PROGRESS = -2  # the parcel is the share of its work that the task has done, from 0 to 1
FAILED = -3  # the parcel is a RecsysError

Yielded = Iterable[tuple[int, Any]]
Batches = Iterator[pa.RecordBatch]
Keys = Sequence[Sequence[int]]
Tasks: TypeAlias = "DataFrame | int"  # a task for each partition; or so many tasks, each given its index
Deliveries = Callable[[Batches], Iterator[tuple[int, Iterator[Any]]]]


class Shelf(ABC):
    """The parcels that one stage yielded."""

    def notes(self, key: int = TO_DRIVER) -> Iterator[Any]:
        return self.fetch([key])

    @abstractmethod
    def fetch(self, keys: Sequence[int]) -> Iterator[Any]:
        """Bring the parcels under `keys` to the driver, one at a time and by ascending key."""

    @abstractmethod
    def deliver(self, keys: Keys) -> tuple[Tasks, Deliveries]:
        """A task for each list of keys, and the function that opens a task's input.

        That function yields the index of the list and its parcels, by ascending key. It skips a list
        that has no parcels.
        """

    @abstractmethod
    def beside(self, other: Self, offset: int) -> Self:
        """A view of both shelves, with `offset` added to the keys of `other`."""

    @abstractmethod
    def release(self) -> None:
        """Free the space. Shelves that were made from this one stay usable."""


class Workspace(ABC):
    """Runs stages, each as one Spark job, and owns their shelves."""

    def __init__(self, spark: SparkSession, settings: RuntimeSettings) -> None:
        self.spark = spark
        self.cores = task_slots(spark)
        self.task_memory = int(settings.task_memory * 2**20)
        self._shelves: list[Shelf] = []

    def run_on_shelf(
        self, label: str, shelf: Shelf, task: Callable[[int, Iterator[Any]], Yielded], keys: Keys
    ) -> Shelf:
        tasks, deliveries = shelf.deliver(keys)

        def by_delivery(batches: Batches) -> Yielded:
            for index, parcels in deliveries(batches):
                yield from task(index, parcels)

        return self.run(label, tasks, by_delivery, len(keys))

    def run(
        self, label: str, tasks: Tasks, task: Callable[[Batches], Yielded], n_tasks: int | None = None
    ) -> Shelf:
        def guarded(batches: Batches) -> Yielded:
            # Raised through Spark, a user's mistake would be retried and then buried in a Java trace.
            try:
                yield from task(batches)
            except RecsysError as error:
                yield FAILED, error

        started = time.perf_counter()
        shelf = self._store(label, tasks, guarded, n_tasks)
        self._shelves.append(shelf)
        for error in shelf.notes(FAILED):
            raise error
        log.debug("%s took %.2f s", label, time.perf_counter() - started)
        return shelf

    def close(self) -> None:
        for shelf in self._shelves:
            shelf.release()

    @abstractmethod
    def put(self, parcels: Yielded) -> Shelf:
        """Make a shelf from the driver's own data."""

    @abstractmethod
    def _store(
        self, label: str, tasks: Tasks, task: Callable[[Batches], Yielded], n_tasks: int | None
    ) -> Shelf:
        """Run `task` on each input, and keep what it yields."""


def as_frame(spark: SparkSession, tasks: Tasks) -> DataFrame:
    """For a number, one row in each of so many partitions, which adaptive execution cannot merge."""
    return spark.range(0, tasks, 1, max(tasks, 1)) if isinstance(tasks, int) else tasks


def task_indices(batches: Batches) -> Iterator[int]:
    for batch in batches:
        yield from batch.column(0).to_pylist()


def new_workspace(spark: SparkSession, settings: RuntimeSettings | None = None) -> Workspace:
    """A workspace whose shelves last until they are released or the process ends."""
    from recsys_spark.runtime.folder_workspace import FolderWorkspace
    from recsys_spark.runtime.frame_workspace import FrameWorkspace

    kind = FolderWorkspace if is_local(spark) else FrameWorkspace
    return kind(spark, settings or RuntimeSettings())


@contextmanager
def open_workspace(spark: SparkSession, settings: RuntimeSettings | None = None) -> Iterator[Workspace]:
    work = new_workspace(spark, settings)
    try:
        yield work
    finally:
        work.close()
