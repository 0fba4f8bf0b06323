"""A stored table as the input of a stage, with each of its files read whole by one task."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from recsys_spark.engine.exchange import Batches, Blocks, StageInput, task_indices
from recsys_spark.engine.storage import literal_path
from recsys_spark.store.parts import batches_of, open_part, reading
from recsys_spark.store.runs import StoredRun

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

BATCH_ROWS = 500_000


def scan_table(spark: SparkSession, run: StoredRun, name: str) -> StageInput:
    """A task's index is its file's position in the table, and its blocks are that file's record batches."""
    table, uri = run.manifest.tables[name], run.folder.uri
    place, files = run.folder.destination(run.manifest.table_folder(name)), list(table.files)

    def blocks(file: str, content: pa.Buffer | None = None) -> Blocks:
        with reading(name, uri):
            if content is None:
                assert place.filesystem is not None
                source = place.filesystem.open_input_file(f"{place.path}/{file}")
            else:
                source = pa.BufferReader(content)
            yield from enumerate(batches_of(open_part(source, table.footers.get(file)), BATCH_ROWS))

    def from_paths(batches: Batches) -> Iterator[tuple[int, Blocks]]:
        return ((index, blocks(files[index])) for index in task_indices(batches))

    def from_contents(batches: Batches) -> Iterator[tuple[int, Blocks]]:
        for batch in batches:
            for path, content in zip(batch["path"].to_pylist(), batch["content"], strict=True):
                file = path.rpartition("/")[2]
                yield files.index(file), blocks(file, content.as_buffer())

    if place.tasks_can_write:
        return StageInput(len(files), from_paths, len(files))
    contents = spark.read.format("binaryFile").load([literal_path(f"{place.uri}/{file}") for file in files])
    return StageInput(contents.select("path", "content"), from_contents, None)
