"""The few things that a model folder must do, on whichever filesystem holds it."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from recsys_spark.engine.platform import refuse_windows
from recsys_spark.engine.storage import Destination, has_scheme, local_path, s3_filesystem, s3_path
from recsys_spark.errors import ModelError
from recsys_spark.hints import DEFAULT_MODEL
from recsys_spark.store.arrays import to_numpy
from recsys_spark.store.parts import footer_checksum

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Location = str | os.PathLike[str] | None


class Folder(ABC):
    """Paths are relative to the folder and use `/`. Failures are raised as OSError."""

    can_delete = True

    def __init__(self, uri: str) -> None:
        self.uri = uri

    def locate(self, path: str) -> str:
        """Where Spark, or any other reader, finds `path`."""
        return f"{self.uri.removesuffix('/')}/{path}"

    def destination(self, path: str) -> Destination:
        """Who can write a table at `path`, and how."""
        return Destination(self.locate(path))

    @abstractmethod
    def files(self, path: str) -> dict[str, int]:
        """The size of every file under `path`, by its path from there. Empty if `path` is missing."""

    def subfolders(self, path: str) -> set[str]:
        return {file.partition("/")[0] for file in self.files(path) if "/" in file}

    @abstractmethod
    def open(self, path: str) -> pa.NativeFile: ...

    @abstractmethod
    def put(self, path: str, text: str) -> None:
        """Write a new small file. A reader sees all of it or none."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file, or a folder with all that it holds."""

    @abstractmethod
    def count_rows(self, path: str) -> tuple[int, int | None]:
        """How many rows a Parquet folder has and, if they are ranked, how many lists they make."""

    def footers(self, path: str, files: Iterable[str]) -> dict[str, list[int]]:
        """The checksums of Parquet files' footers. None are taken where that would fetch whole files."""
        return {}

    def flush(self, paths: Iterable[str]) -> None:  # noqa: B027 - remote stores are durable once written
        """Make files outlast a power cut."""

    def tidy(self, path: str) -> None:  # noqa: B027 - object stores have no empty folders
        """Remove a folder if it is empty."""

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Take turns with other publishers, where the filesystem has locks."""
        yield


class ArrowFolder(Folder):
    """A folder that pyarrow reaches by itself, such as one on S3."""

    def __init__(self, uri: str, filesystem: fs.FileSystem, root: str, tasks_can_write: bool = True) -> None:
        super().__init__(uri)
        self._filesystem = filesystem
        self._root = root.rstrip("/")
        self._tasks_can_write = tasks_can_write

    def destination(self, path: str) -> Destination:
        return Destination(self.locate(path), self._filesystem, self._full(path), self._tasks_can_write)

    def _full(self, path: str) -> str:
        return f"{self._root}/{path}"

    def files(self, path: str) -> dict[str, int]:
        base = self._full(path)
        found = self._filesystem.get_file_info(fs.FileSelector(base, allow_not_found=True, recursive=True))
        return {entry.path.removeprefix(f"{base}/"): entry.size for entry in found if entry.is_file}

    def subfolders(self, path: str) -> set[str]:
        found = self._filesystem.get_file_info(fs.FileSelector(self._full(path), allow_not_found=True))
        return {entry.base_name for entry in found if entry.type == fs.FileType.Directory}

    def open(self, path: str) -> pa.NativeFile:
        return self._filesystem.open_input_file(self._full(path))

    def put(self, path: str, text: str) -> None:
        with self._filesystem.open_output_stream(self._full(path)) as stream:
            stream.write(text.encode())

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            if self._filesystem.get_file_info(self._full(path)).is_file:
                self._filesystem.delete_file(self._full(path))
            else:
                self._filesystem.delete_dir(self._full(path))

    def count_rows(self, path: str) -> tuple[int, int | None]:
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
        return {file: footer_checksum(self.open(f"{path}/{file}")) for file in files}


class LocalFolder(ArrowFolder):
    def __init__(self, path: Path, uri: str | None = None, tasks_can_write: bool = True) -> None:
        super().__init__(uri or str(path), fs.LocalFileSystem(), path.as_posix(), tasks_can_write)
        self._path = path

    def put(self, path: str, text: str) -> None:
        target = self._path / path
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as draft:
            draft.write_text(text, encoding="utf-8")

    def flush(self, paths: Iterable[str]) -> None:
        for path in paths:
            _flush(self._path / path)

    def tidy(self, path: str) -> None:
        with suppress(OSError):
            (self._path / path).rmdir()

    @contextmanager
    def locked(self) -> Iterator[None]:
        refuse_windows()
        import fcntl

        # The lock is on the folder itself, so there is no lock file for a killed build to leave behind.
        handle = os.open(self._path, os.O_RDONLY)
        try:
            with suppress(OSError):  # some network mounts have no locks; each manifest is whole regardless
                fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)


def is_data_file(path: str) -> bool:
    """Spark's rule: markers, checksums and unfinished work start with `_` or `.`."""
    return not any(part.startswith(("_", ".")) for part in path.split("/"))


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `target` only if all goes well."""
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
        from recsys_spark.store.spark_folders import folder_of_job

        return folder_of_job(spark, uri)
    uri = uri or DEFAULT_MODEL
    if not has_scheme(uri):
        return LocalFolder(local_path(uri))
    try:
        if path := s3_path(uri):
            return ArrowFolder(uri, s3_filesystem(path), path)
        return ArrowFolder(uri, *fs.FileSystem.from_uri(uri))
    except (OSError, pa.ArrowException) as error:
        raise ModelError(
            f"Cannot open {uri} without Spark: {error}\nCopy the folder to a local disk, a Volume or S3."
        ) from error
