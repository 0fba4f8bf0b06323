"""Reading a model folder: its published runs and their tables."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from recsys_spark import hints
from recsys_spark.engine.arrays import to_scalar
from recsys_spark.errors import ModelError
from recsys_spark.store.folders import Folder, Location, explained, is_data_file, open_folder
from recsys_spark.store.manifest import MANIFEST_NAME, MANIFESTS, Manifest
from recsys_spark.store.parts import batches_of, check_length, open_part, reading

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)


class _KeyedPart:
    """An open Parquet file, and the range of one column in each of its row groups."""

    def __init__(self, file: pq.ParquetFile, column: str) -> None:
        self._file = file
        self._column = column
        self._turn = threading.Lock()  # a ParquetFile serves one thread at a time
        position = [file.schema.column(leaf).path for leaf in range(len(file.schema))].index(column)
        spans = (file.metadata.row_group(i).column(position).statistics for i in range(file.num_row_groups))
        self._spans = [(span.min, span.max) if span and span.has_min_max else None for span in spans]
        self.empty: pa.Table = file.read_row_groups([])

    def rows_with(self, value: Any) -> Iterator[pa.Table]:
        for group, span in enumerate(self._spans):
            if span is None or span[0] <= value <= span[1]:
                with self._turn:
                    keys = self._file.read_row_group(group, [self._column], use_threads=False).column(0)
                    matches = pc.equal(keys, to_scalar(value, keys.type))
                    check_length(len(keys), self._file.metadata.row_group(group).num_rows)
                    rows = (
                        self._file.read_row_group(group, use_threads=False)
                        if pc.any(matches).as_py()
                        else None
                    )
                if rows is not None:
                    yield rows.filter(matches)


class StoredRun:
    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self._keyed: dict[tuple[str, str], list[_KeyedPart]] = {}

    def has(self, name: str) -> bool:
        return name in self.manifest.tables

    def path(self, name: str) -> str:
        """The table's Parquet folder, for Spark, pandas or DuckDB."""
        return self.folder.locate(self._folder_of(name))

    def schema(self, name: str) -> pa.Schema:
        with self._reading(name):
            return next(self._parts(name)).schema_arrow.remove_metadata()

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        with self._reading(name):
            table = pa.concat_tables(part.read(columns) for part in self._parts(name))
            check_length(len(table), self.manifest.tables[name].rows)
        return table

    def batches(self, name: str, size: int, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        with self._reading(name):
            for part in self._parts(name):
                yield from batches_of(part, size, columns)

    def rows_with(self, name: str, column: str, value: int | str) -> pa.Table:
        """The rows of one item or user, reading only the row groups that can hold them.

        The files stay open, so on a local disk later calls work even after the run is pruned.
        """
        with self._reading(name):
            if (name, column) not in self._keyed:
                self._keyed[name, column] = [_KeyedPart(part, column) for part in self._parts(name)]
            parts = self._keyed[name, column]
            return pa.concat_tables(
                [rows for part in parts for rows in part.rows_with(value)] or [parts[0].empty]
            )

    def is_complete(self, name: str) -> bool:
        """Whether the table's files are all there, at the sizes that they were published with."""
        with self._reading(name):
            present = self.folder.files(self._folder_of(name))
        return self.manifest.tables[name].files.items() <= present.items()

    def damaged(self) -> list[str]:
        return [name for name in self.manifest.tables if not self.is_complete(name)]

    def check(self) -> None:
        if damaged := self.damaged():
            raise ModelError(
                f"Run {self.manifest.number} of {self.folder.uri} is damaged: files of {', '.join(damaged)} "
                "are missing or cut short. Build it again, or go back with "
                f"`{hints.command('rollback', model=self.folder.uri)}`."
            )

    def _parts(self, name: str) -> Iterator[pq.ParquetFile]:
        folder, table = self._folder_of(name), self.manifest.tables[name]
        return (
            open_part(self.folder.open(f"{folder}/{file}"), table.footers.get(file)) for file in table.files
        )

    def _folder_of(self, name: str) -> str:
        if not self.has(name):
            raise ModelError(f"The model has no table {name!r}. It has {', '.join(self.manifest.tables)}.")
        return self.manifest.table_folder(name)

    def _reading(self, name: str) -> AbstractContextManager[None]:
        return reading(name, self.folder.uri)


def manifest_files(folder: Folder) -> list[tuple[int, str]]:
    """Each manifest's number and path, newest first. One listing, so it is cheap to poll."""
    with explained("list", folder.uri):
        paths = filter(is_data_file, folder.files(MANIFESTS))
    named = ((MANIFEST_NAME.fullmatch(path.partition("/")[0]), path) for path in paths)
    return sorted(
        ((int(name["number"]), f"{MANIFESTS}/{path}") for name, path in named if name), reverse=True
    )


def published_runs(folder: Folder) -> Iterator[StoredRun]:
    """Newest first. The first one is the model."""
    for _, path in manifest_files(folder):
        try:
            with explained("read", folder.locate(path)), folder.open(path) as file:
                manifest = Manifest.from_json(file.read())
        except (ValueError, KeyError, TypeError, AttributeError):
            log.warning("Skipping %s: it is not a complete manifest.", folder.locate(path))
        except ModelError as error:
            if not isinstance(error.__cause__, FileNotFoundError):  # pruned since the listing
                raise
        else:
            yield StoredRun(folder, manifest)


def numbered_run(runs: Sequence[StoredRun], number: int) -> StoredRun:
    """That run, or if it has been pruned, the newest run of the build that it began."""
    for found in (run for key in ("number", "build") for run in runs if getattr(run.manifest, key) == number):
        return found
    kept = ", ".join(str(run.manifest.number) for run in runs)
    raise ModelError(f"There is no run {number}. These are kept: {kept}.")


def build_before(runs: Sequence[StoredRun], run: StoredRun) -> StoredRun:
    """The newest undamaged run from before the build that `run` belongs to."""
    for earlier in runs:
        if earlier.manifest.number < run.manifest.build and not earlier.damaged():
            return earlier
    raise ModelError(
        f"There is no earlier build. `{hints.command('runs', model=run.folder.uri)}` lists the runs "
        "that are kept; name one by its number."
    )


def current_run(uri: Location, spark: SparkSession | None = None) -> StoredRun | None:
    """`uri` may be `--out` as it was given: None is the default folder."""
    with explained("open", uri):
        return next(published_runs(open_folder(uri, spark)), None)


def required_run(uri: Location, spark: SparkSession | None = None) -> StoredRun:
    run = current_run(uri, spark)
    if run is None:
        raise ModelError(
            f"There is no model in {uri}. Make one with `{hints.command('build', out=uri)}`, "
            "or name it with --model."
        )
    return run
