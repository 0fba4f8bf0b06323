"""The files that a path or URI stands for."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import pyarrow as pa
from pyarrow import fs

from recsys_spark.engine.storage import read_with_spark, s3_path
from recsys_spark.errors import DataError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

HEAD_BYTES = 2**16
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
PARQUET_SUFFIXES = (".parquet", ".pq")
DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".data", ".item", *PARQUET_SUFFIXES)


@dataclass(frozen=True)
class File:
    path: str  # absolute, or a URI
    size: int
    modified: int
    spark_key: int | None = None  # a hash of the path, for a file that only Spark can open
    s3: fs.FileSystem | None = field(default=None, compare=False)  # for a file that Arrow opens on S3

    def open(self) -> pa.NativeFile:
        return self.s3.open_input_file(s3_path(self.path)) if self.s3 else pa.OSFile(self.path)

    def current(self) -> File | None:
        """The file as this machine sees it now, or None if it cannot."""
        try:
            if self.s3:
                entry = self.s3.get_file_info(s3_path(self.path))
                return _s3_file(self.path, entry, self.s3) if entry.is_file else None
            with Path(self.path).open("rb") as file:
                status = os.fstat(file.fileno())
        except OSError:
            return None
        return File(self.path, status.st_size, status.st_mtime_ns)

    @property
    def name(self) -> str:
        """In lower case, and without a compression's suffix."""
        name = PurePosixPath(self.path).name.lower()
        return name.rpartition(".")[0] if self.compression else name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(PurePosixPath(self.path).suffix.lower())

    @property
    def is_parquet(self) -> bool:
        return self.name.endswith(PARQUET_SUFFIXES)

    @property
    def is_data(self) -> bool:
        return self.name.endswith(DATA_SUFFIXES) or (self.name.startswith("part-") and "." not in self.name)


def local_files(path: Path, recursive: bool = True) -> list[File]:
    """The file at `path`, those in the folder there, or those that it matches as a pattern."""
    matches = [path] if path.exists() else map(Path, sorted(glob.glob(str(path))))  # noqa: PTH207
    try:
        found = [(file, file.stat()) for match in matches for file in _walk(match, recursive)]
    except OSError as error:
        raise DataError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return [File(str(file), status.st_size, status.st_mtime_ns) for file, status in found]


def _walk(path: Path, recursive: bool) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not _is_hidden(child.name) and (recursive or not child.is_dir()):
            yield from _walk(child, recursive)


def _is_hidden(name: str) -> bool:
    """As in Spark: hidden files and markers such as _SUCCESS. Also Excel's lock files."""
    return name.startswith((".", "_", "~$"))


def s3_files(uri: str, s3: fs.FileSystem, recursive: bool = True) -> list[File]:
    """The object at `uri`, or those under it. Raises OSError if Arrow is refused."""
    path = s3_path(uri) or ""
    entries = [s3.get_file_info(path)]
    if not entries[0].is_file:
        entries = s3.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=recursive))
    below = {entry.path.removeprefix(path): entry for entry in entries if entry.is_file}
    return [
        _s3_file(uri + rest, entry, s3)
        for rest, entry in sorted(below.items())
        if not any(map(_is_hidden, rest.split("/")))
    ]


def _s3_file(uri: str, entry: fs.FileInfo, s3: fs.FileSystem) -> File:
    return File(uri, entry.size, entry.mtime_ns // 10**9 * 1000, s3=s3)  # whole seconds, as Spark lists it


def read_chunks(
    file: File, encoding: str | None, size: int, spark: SparkSession | None = None
) -> Iterator[bytes]:
    """The file's text, as UTF-8."""
    try:
        raw = pa.input_stream(open_file(spark, file), compression=file.compression)
        with pa.transcoding_input_stream(raw, encoding or "utf-8", "utf-8") as stream:
            while chunk := stream.read(size):
                yield chunk
    except UnicodeError as error:
        raise DataError(f"{file.path} is not {encoding} text ({error}). Check --encoding.") from None
    except OSError as error:
        raise DataError(f"Cannot read {file.path}: {error}") from None


def head_text(start: bytes) -> str:
    """The whole lines among a file's first bytes. A wrong encoding is reported later, with its row."""
    end = len(start) if len(start) < HEAD_BYTES else max(start.rfind(b"\n"), start.rfind(b"\r")) + 1
    return start[: end or None].decode(errors="replace")


def open_file(spark: SparkSession | None, file: File) -> pa.NativeFile:
    """A file that only Spark can open is fetched whole, to the driver."""
    if file.spark_key is None or spark is None:
        return file.open()
    return pa.BufferReader(read_with_spark(spark, file.path))


def whole_text(spark: SparkSession | None, file: File, encoding: str | None = None) -> str:
    try:
        return b"".join(read_chunks(file, encoding, 2**24, spark)).decode()
    except UnicodeDecodeError:
        raise DataError(f"{file.path} is not UTF-8 text. Save it again as UTF-8.") from None
