"""The files that a path or URI stands for."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import pyarrow as pa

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


def has_scheme(location: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]+:/", location) is not None and not location.startswith("file:")


def local_path(location: str) -> Path:
    return Path(re.sub(r"^file:(//)?", "", location)).expanduser().resolve()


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
        # As Spark does, pass over hidden files and markers such as _SUCCESS; also Excel's lock files.
        if not child.name.startswith((".", "_", "~$")) and (recursive or not child.is_dir()):
            yield from _walk(child, recursive)


def read_chunks(source: str | pa.Buffer, file: File, encoding: str | None, size: int) -> Iterator[bytes]:
    """The file's text, as UTF-8. `source` is its path or its content."""
    try:
        raw = pa.input_stream(source, compression=file.compression)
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


def literal(paths: Iterable[str]) -> list[str]:
    """Spark takes every path as a pattern, in which `data [2024]` would match nothing."""
    return [re.sub(r"([\[\]{}*?\\])", r"\\\1", path) for path in paths]


def source_of(spark: SparkSession | None, file: File) -> str | pa.Buffer:
    """What Arrow can open: the path of a file on this machine, or else the content, which Spark fetches."""
    if file.spark_key is None or spark is None:
        return file.path
    rows = spark.read.format("binaryFile").load(literal([file.path])).select("content").collect()
    return pa.py_buffer(bytes(rows[0][0]))


def whole_text(spark: SparkSession | None, file: File, encoding: str | None = None) -> str:
    try:
        return b"".join(read_chunks(source_of(spark, file), file, encoding, 2**24)).decode()
    except UnicodeDecodeError:
        raise DataError(f"{file.path} is not UTF-8 text. Save it again as UTF-8.") from None
