"""A model's folder on any filesystem, and the choice of filesystem for a location."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from recsys_spark.engine import storage
from recsys_spark.engine.arrays import to_numpy
from recsys_spark.engine.platform import is_local, refuse_windows
from recsys_spark.engine.spark_filesystems import DataFrameFileSystem, HadoopFileSystem, as_os_error
from recsys_spark.errors import ModelError, SettingsError
from recsys_spark.hints import DEFAULT_MODEL
from recsys_spark.store.parts import footer_checksum

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Location = str | os.PathLike[str] | None


class Folder:
    """Paths are relative to the folder and use `/`. Failures are raised as OSError."""

    def __init__(
        self, uri: str, filesystem: Any, root: str | None = None, tasks_can_write: bool = True
    ) -> None:
        """`uri` is the folder's name for Spark and for users, and `root` its path within `filesystem`."""
        self.uri = uri
        self.filesystem = filesystem
        self.can_delete = hasattr(filesystem, "delete_dir")
        self._root = (root or uri).removesuffix("/")
        self._tasks_can_write = tasks_can_write
        self._is_local = isinstance(filesystem, fs.LocalFileSystem)
        self._needs_spark = isinstance(filesystem, DataFrameFileSystem)

    def locate(self, path: str) -> str:
        """Where Spark, or any other reader, finds `path`."""
        return f"{self.uri.removesuffix('/')}/{path}"

    def destination(self, path: str) -> storage.Destination:
        """The path, filesystem and writer for a new table at `path`."""
        if self._needs_spark:
            return storage.Destination(self.locate(path))
        return storage.Destination(
            self.locate(path), self.filesystem, self._full(path), self._tasks_can_write
        )

    def files(self, path: str) -> dict[str, int]:
        """The size of every file under `path`, by its path from there. Empty if `path` is missing."""
        base = self._full(path)
        found = self.filesystem.get_file_info(fs.FileSelector(base, allow_not_found=True, recursive=True))
        return {entry.path.removeprefix(f"{base}/"): entry.size for entry in found if entry.is_file}

    def subfolders(self, path: str) -> set[str]:
        found = self.filesystem.get_file_info(fs.FileSelector(self._full(path), allow_not_found=True))
        return {entry.base_name for entry in found if entry.type == fs.FileType.Directory}

    def open(self, path: str) -> pa.NativeFile:
        return self.filesystem.open_input_file(self._full(path))

    def put(self, path: str, text: str) -> None:
        """Write a new small file. A reader sees all of it or none."""
        if self._is_local:
            with replacing(Path(self._full(path))) as draft:
                draft.write_text(text, encoding="utf-8")
        else:
            with self.filesystem.open_output_stream(self._full(path)) as stream:
                stream.write(text.encode())

    def delete(self, path: str) -> None:
        """Remove a file, or a folder with all that it holds."""
        with suppress(FileNotFoundError):
            if not self._needs_spark and self.filesystem.get_file_info(self._full(path)).is_file:
                self.filesystem.delete_file(self._full(path))
            else:
                self.filesystem.delete_dir(self._full(path))

    def delete_if_empty(self, path: str) -> None:
        """Object stores have no empty folders."""
        with suppress(OSError):
            if self._is_local:
                Path(self._full(path)).rmdir()
            elif self._needs_spark:
                self.filesystem.delete_file(self._full(path))

    def count_rows(self, path: str) -> tuple[int, int | None]:
        """How many rows a Parquet folder has and, if they are ranked, how many lists they make."""
        if self._needs_spark:
            return _count_with_spark(self.filesystem.spark, self.locate(path))
        rows, lists = 0, None
        for name in filter(is_data_file, self.files(path)):
            with self.open(f"{path}/{name}") as source:
                part = pq.ParquetFile(source)
                rows += part.metadata.num_rows
                if "rank" in part.schema_arrow.names:
                    batches = part.iter_batches(1 << 20, columns=["rank"])
                    lists = (lists or 0) + sum(int((to_numpy(batch[0]) == 1).sum()) for batch in batches)
        return rows, lists

    def footers(self, path: str, files: Iterable[str]) -> dict[str, list[int]]:
        """The checksums of Parquet files' footers. None are taken where that would fetch whole files."""
        if self._needs_spark:
            return {}
        return {file: footer_checksum(self.open(f"{path}/{file}")) for file in files}

    def flush(self, paths: Iterable[str]) -> None:
        """Make files outlast a power cut. Remote stores are durable once written."""
        for path in paths if self._is_local else ():
            _flush(Path(self._full(path)))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Take turns with other publishers. Only a local or mounted disk has locks."""
        if not self._is_local:
            yield
            return
        refuse_windows()
        import fcntl

        # The lock is on the folder itself, so there is no lock file for a killed build to leave behind.
        handle = os.open(self._root, os.O_RDONLY)
        try:
            with suppress(OSError):  # some network mounts have no locks; each manifest is whole regardless
                fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)

    def _full(self, path: str) -> str:
        return f"{self._root}/{path}"


def _count_with_spark(spark: SparkSession, uri: str) -> tuple[int, int | None]:
    with as_os_error():
        table = spark.read.parquet(storage.literal_path(uri))
        if "rank" not in table.columns:
            return table.count(), None
        rows, lists = table.selectExpr("count(*)", "count_if(rank = 1)").collect()[0]
    return rows, lists


def is_data_file(path: str) -> bool:
    """Spark's rule: markers, checksums and unfinished work start with `_` or `.`."""
    return not any(part.startswith(("_", ".")) for part in path.split("/"))


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `target` only if all goes well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.draft")
    try:
        yield draft
        _flush(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    mode = "r+b" if os.name == "nt" else "rb"  # Windows flushes only what is open for writing
    with path.open(mode) as file:
        os.fsync(file.fileno())


@contextmanager
def explained(action: str, uri: object) -> Iterator[None]:
    """Report a filesystem's failure, or a file that is not what it should be, as a ModelError."""
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        raise ModelError(f"Cannot {action} {uri}: {error}") from error


def open_folder(location: Location, spark: SparkSession | None = None) -> Folder:
    """With a session, `location` means what it means to Spark: on a cluster, a plain path may be on HDFS."""
    uri = None if location is None else os.fspath(location)
    if spark is not None:
        return folder_of_job(spark, uri)
    uri = uri or DEFAULT_MODEL
    if not storage.has_scheme(uri):
        return Folder(str(path := storage.local_path(uri)), fs.LocalFileSystem(), path.as_posix())
    try:
        if key := storage.s3_path(uri):
            return Folder(uri, storage.s3_filesystem(key), key)
        return Folder(uri, *fs.FileSystem.from_uri(uri))
    except (OSError, pa.ArrowException) as error:
        raise ModelError(
            f"Cannot open {uri} without Spark: {error}\nCopy the folder to a local disk, a Volume or S3."
        ) from error


def folder_of_job(spark: SparkSession, uri: str | None) -> Folder:
    if is_local(spark) and not storage.has_scheme(uri or DEFAULT_MODEL):
        return open_folder(uri)
    if not uri:
        raise SettingsError("--out is required on a cluster. Name a folder that every node can write to.")
    if storage.is_mounted_volume(uri):  # Databricks does not let every kind of Python task open a Volume
        return Folder(str(Path(uri)), fs.LocalFileSystem(), tasks_can_write=False)
    uri = storage.spark_uri(spark, uri)
    if storage.is_on_disk(spark, uri):
        path = storage.local_path(uri)
        return Folder(f"file:{path}", fs.LocalFileSystem(), path.as_posix())
    # Where Spark has a connector it writes, so that its encryption and access settings apply.
    if storage.s3_path(uri) and not storage.may_have_connector(spark, uri):
        return open_folder(uri)
    if storage.Hadoop.of(spark):
        hadoop = HadoopFileSystem(spark, uri)
        return Folder(hadoop.qualified_uri, hadoop)
    return Folder(uri, DataFrameFileSystem(spark))
