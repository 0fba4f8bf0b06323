"""An input file, and the listing of those that Arrow can open: on a disk, or on S3."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import pyarrow as pa
from pyarrow import fs

from recsys_spark.engine.storage import read_with_spark, s3_path
from recsys_spark.errors import DataError
from recsys_spark.registry import FORMATS

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

HEAD_BYTES = 2**16
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


@dataclass(frozen=True)
class File:
    path: str  # absolute, or a URI
    size: int
    modified: int
    spark_key: int | None = None  # a hash of the path, for a file that only Spark can open
    s3: fs.FileSystem | None = field(default=None, compare=False)  # for a file that Arrow opens on S3
    content: pa.Buffer | None = field(default=None, compare=False)  # see `fetched`

    def open(self) -> pa.NativeFile:
        if self.content is not None:
            return pa.BufferReader(self.content)
        return self.s3.open_input_file(s3_path(self.path)) if self.s3 else pa.OSFile(self.path)

    def fetched(self, spark: SparkSession | None) -> File:
        """The file, such that the driver can open it. One that only Spark can open is read into memory."""
        if self.spark_key is None or spark is None:
            return self
        return replace(self, content=read_with_spark(spark, self.path))

    def starts_with(self, prefix: bytes) -> bool:
        return next(self.text_chunks(None, len(prefix)), b"") == prefix

    def text_chunks(self, encoding: str | None, size: int) -> Iterator[bytes]:
        """The file's text, uncompressed and as UTF-8."""
        try:
            raw = pa.input_stream(self.open(), compression=self.compression)
            with pa.transcoding_input_stream(raw, encoding or "utf-8", "utf-8") as stream:
                while chunk := stream.read(size):
                    yield chunk
        except UnicodeError as error:
            raise DataError(f"{self.path} is not {encoding} text ({error}). Check --encoding.") from None
        except OSError as error:
            raise DataError(f"Cannot read {self.path}: {error}") from None

    def text(self, encoding: str | None = None) -> str:
        try:
            return b"".join(self.text_chunks(encoding, 2**24)).decode()
        except UnicodeDecodeError:
            raise DataError(f"{self.path} is not UTF-8 text. Save it again as UTF-8.") from None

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
    def format(self) -> str | None:
        """The name in `registry.FORMATS` that the suffix stands for."""
        suffix = PurePosixPath(self.name).suffix
        return next((name for name, (_, suffixes) in FORMATS.items() if suffix in suffixes.split()), None)

    @property
    def is_text(self) -> bool:
        return self.format in ("csv", "json", None)

    @property
    def is_data(self) -> bool:
        return self.format is not None or (self.name.startswith("part-") and "." not in self.name)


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
