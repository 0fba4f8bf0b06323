"""Local mode: tasks share a disk, so blocks go through scratch files and never enter the JVM."""

from __future__ import annotations

import logging
import pickle
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import cloudpickle
import pyarrow as pa

from recsys_spark.engine import scratch
from recsys_spark.engine.exchange import (
    PROGRESS,
    Batches,
    Blocks,
    Exchange,
    Keys,
    PartitionFunction,
    Partitions,
    StageInput,
    StageOutput,
    map_in_arrow,
    task_indices,
)
from recsys_spark.engine.progress import progress_bar
from recsys_spark.errors import RecsysError
from recsys_spark.settings.runtime import RuntimeSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)


class BlockAddress(NamedTuple):
    key: int
    writer: int
    file: str
    offset: int

    def load(self) -> tuple[int, Any]:
        with Path(self.file).open("rb") as file:
            file.seek(self.offset)
            return self.key, pickle.load(file)


class LocalOutput(StageOutput):
    def __init__(self, folder: Path | None, addresses: Iterable[BlockAddress], n_tasks: int | None) -> None:
        self._folder, self.n_tasks = folder, n_tasks
        in_order = sorted(addresses, key=lambda address: address[:2])
        self._summaries = [address for address in in_order if address.key < 0]
        self._blocks = in_order[len(self._summaries) :]

    def shuffled(self, keys: Keys) -> StageInput:
        by_key = defaultdict(list)
        for address in self._blocks:
            by_key[address.key].append(address)
        inputs = _by_writer(self._summaries, len(keys))
        for addresses, wanted in zip(inputs, keys, strict=True):
            addresses += [address for key in sorted(wanted) for address in by_key[key]]
        return _stage_input(inputs)

    def by_writer(self) -> StageInput:
        return _stage_input(_by_writer(self._blocks, self.n_tasks or 1))

    def union(self, other: Self, offset: int) -> Self:
        moved = [address._replace(key=address.key + offset) for address in other._blocks]
        return type(self)(None, self._blocks + moved, None)

    def collect(self, n_bytes: int = 0) -> Iterator[Any]:
        return (address.load()[1] for address in self._blocks)

    def collect_summaries(self) -> Blocks:
        return map(BlockAddress.load, self._summaries)

    def release(self) -> None:
        if self._folder:
            scratch.remove(self._folder)


class LocalExchange(Exchange):
    """Runs each stage at once, as one Spark job."""

    nanoseconds_per_byte = 1.0

    def __init__(self, spark: SparkSession, settings: RuntimeSettings) -> None:
        super().__init__(spark, settings)
        self._root = scratch.new_folder(settings.scratch)

    def put(self, blocks: Blocks) -> StageOutput:
        folder = Path(tempfile.mkdtemp(dir=self._root))
        return LocalOutput(folder, _write_blocks(folder, [(0, blocks)]), 1)

    def close(self) -> None:
        scratch.remove(self._root)

    def _run(
        self,
        label: str,
        partitions: Partitions,
        run_partition: PartitionFunction,
        n_tasks: int | None,
        pending: tuple[str, ...],
    ) -> StageOutput:
        started, folder = time.perf_counter(), Path(tempfile.mkdtemp(dir=self._root))
        (folder / "task").write_bytes(cloudpickle.dumps(run_partition))  # it may hold a whole recommender
        with progress_bar(label, partial(_share_done, folder, n_tasks)):
            outcomes = list(map(pickle.loads, self._launch(partitions, partial(_run_partition, folder))))
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise scratch.explained(outcome) if isinstance(outcome, OSError) else outcome
        log.debug("%s took %.2f s", label, time.perf_counter() - started)
        return LocalOutput(folder, [address for outcome in outcomes for address in outcome], len(outcomes))

    def _launch(self, partitions: Partitions, run: Callable[[Batches], bytes]) -> list[bytes]:
        if isinstance(partitions, int):  # with no rows to read, Spark SQL need not start, which saves seconds
            indices = self.spark.sparkContext.parallelize(range(partitions), max(partitions, 1))
            return indices.map(lambda index: run(iter([_one_cell(index)]))).collect()
        outcomes = map_in_arrow(partitions, lambda batches: iter([_one_cell(run(batches))]), "cell binary")
        return [row.cell for row in outcomes.collect()]


def _by_writer(addresses: list[BlockAddress], n_tasks: int) -> list[list[BlockAddress]]:
    inputs: list[list[BlockAddress]] = [[] for _ in range(n_tasks)]
    for address in addresses:
        inputs[address.writer % n_tasks].append(address)
    return inputs


def _stage_input(inputs: list[list[BlockAddress]]) -> StageInput:
    def read(batches: Batches) -> Iterator[tuple[int, Blocks]]:
        return ((i, map(BlockAddress.load, inputs[i])) for i in task_indices(batches) if inputs[i])

    return StageInput(len(inputs), read, len(inputs))


def _one_cell(value: object) -> pa.RecordBatch:
    return pa.record_batch([pa.array([value])], names=["cell"])


def _run_partition(folder: Path, batches: Batches) -> bytes:
    run_partition = pickle.loads((folder / "task").read_bytes())
    outcome: list[BlockAddress] | Exception
    try:
        outcome = _write_blocks(folder, run_partition(batches))
    except (OSError, RecsysError) as error:  # raised through Spark, it would be buried in a Java trace
        outcome = error
    for _ in batches:  # Spark discards a worker that leaves input unread
        pass
    return pickle.dumps(outcome)


def _write_blocks(folder: Path, outputs: Iterable[tuple[int, Blocks]]) -> list[BlockAddress]:
    path = folder / uuid.uuid4().hex
    progress = path.with_suffix(".progress")
    addresses = []
    with path.open("wb") as file:
        for writer, blocks in outputs:
            for key, block in blocks:
                if key == PROGRESS:
                    progress.write_text(str(block))
                else:
                    addresses.append(BlockAddress(key, writer, str(path), file.tell()))
                    pickle.dump(block, file, protocol=5)
    progress.write_text("1")
    return addresses


def _share_done(folder: Path, n_tasks: int | None) -> float:
    return sum(float(file.read_text() or 0) for file in folder.glob("*.progress")) / n_tasks if n_tasks else 0
