"""Local mode: tasks share a disk, so parcels go through scratch files and never enter the JVM."""

from __future__ import annotations

import atexit
import pickle
import shutil
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import pyarrow as pa
from pyspark import cloudpickle

from recsys_spark.errors import PlatformError
from recsys_spark.runtime.progress import progress_bar
from recsys_spark.runtime.workspace import (
    PROGRESS,
    Batches,
    Deliveries,
    Keys,
    Shelf,
    Tasks,
    Workspace,
    Yielded,
    task_indices,
)
from recsys_spark.settings.runtime import RuntimeSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Place(NamedTuple):
    key: int
    file: str
    offset: int

    def load(self) -> Any:
        with Path(self.file).open("rb") as file:
            file.seek(self.offset)
            return pickle.load(file)


class FolderShelf(Shelf):
    def __init__(self, folder: Path | None, places: Iterable[Place]) -> None:
        self._folder = folder
        self._places: dict[int, list[Place]] = defaultdict(list)
        for place in places:
            self._places[place.key].append(place)

    def fetch(self, keys: Sequence[int]) -> Iterator[Any]:
        return map(Place.load, self._find(keys))

    def deliver(self, keys: Keys) -> tuple[Tasks, Deliveries]:
        wanted = [self._find(of_task) for of_task in keys]

        def deliveries(batches: Batches) -> Iterator[tuple[int, Iterator[Any]]]:
            return ((i, map(Place.load, wanted[i])) for i in task_indices(batches) if wanted[i])

        return len(keys), deliveries

    def beside(self, other: Self, offset: int) -> Self:
        moved = [place._replace(key=place.key + offset) for place in chain(*other._places.values())]
        return type(self)(None, chain(*self._places.values(), moved))

    def release(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _find(self, keys: Sequence[int]) -> list[Place]:
        return [place for key in sorted(keys) for place in self._places[key]]


class FolderWorkspace(Workspace):
    def __init__(self, spark: SparkSession, settings: RuntimeSettings) -> None:
        super().__init__(spark, settings)
        try:
            if settings.scratch:
                Path(settings.scratch).mkdir(parents=True, exist_ok=True)
            self._root = Path(tempfile.mkdtemp(prefix="recsys-spark-", dir=settings.scratch)).resolve()
        except OSError as error:
            raise _no_scratch(error) from None
        atexit.register(shutil.rmtree, self._root, ignore_errors=True)

    def put(self, parcels: Yielded) -> Shelf:
        folder = Path(tempfile.mkdtemp(dir=self._root))
        return FolderShelf(folder, _write_parcels(folder, parcels))

    def close(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)

    def _store(
        self, label: str, tasks: Tasks, task: Callable[[Batches], Yielded], n_tasks: int | None
    ) -> Shelf:
        folder = Path(tempfile.mkdtemp(dir=self._root))
        (folder / "task").write_bytes(cloudpickle.dumps(task))
        with progress_bar(label, partial(_share_done, folder, n_tasks)):
            outcomes = self._launch(tasks, partial(_run_task, folder))
        places: list[Place] = []
        for outcome in map(pickle.loads, outcomes):
            if isinstance(outcome, OSError):
                raise _no_scratch(outcome)
            places += outcome
        return FolderShelf(folder, places)

    def _launch(self, tasks: Tasks, run: Callable[[Batches], bytes]) -> list[bytes]:
        if isinstance(tasks, int):  # with no rows to read, Spark SQL need not start, which saves seconds
            indices = self.spark.sparkContext.parallelize(range(tasks), max(tasks, 1))
            return indices.map(lambda index: run(iter([_one_cell(index)]))).collect()
        outcomes = tasks.mapInArrow(lambda batches: iter([_one_cell(run(batches))]), "cell binary")
        return [row.cell for row in outcomes.collect()]


def _one_cell(value: object) -> pa.RecordBatch:
    return pa.record_batch([pa.array([value])], names=["cell"])


def _run_task(folder: Path, batches: Batches) -> bytes:
    task = pickle.loads((folder / "task").read_bytes())
    outcome: list[Place] | OSError
    try:
        outcome = _write_parcels(folder, task(batches))
    except OSError as error:
        outcome = error
    for _ in batches:  # Spark discards a worker that leaves input unread
        pass
    return pickle.dumps(outcome)


def _write_parcels(folder: Path, parcels: Yielded) -> list[Place]:
    path = folder / uuid.uuid4().hex
    progress = path.with_suffix(".progress")
    places = []
    with path.open("wb") as file:
        for key, parcel in parcels:
            if key == PROGRESS:
                progress.write_text(str(parcel))
            else:
                places.append(Place(key, str(path), file.tell()))
                pickle.dump(parcel, file, protocol=5)
    progress.write_text("1")
    return places


def _share_done(folder: Path, n_tasks: int | None) -> float:
    return sum(float(file.read_text() or 0) for file in folder.glob("*.progress")) / n_tasks if n_tasks else 0


def _no_scratch(error: OSError) -> PlatformError:
    return PlatformError(
        f"A file could not be read or written: {error}. If the disk is full, free some space, "
        "or move the job's temporary files with --scratch."
    )
