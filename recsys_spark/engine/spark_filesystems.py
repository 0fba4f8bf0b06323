"""The part of `pyarrow.fs.FileSystem` that a model folder uses, for storage that only Spark can reach.

Paths are whole URIs, and failures are raised as OSError.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyarrow import fs

from recsys_spark.engine.storage import Hadoop, literal_path, read_with_spark

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@contextmanager
def as_os_error() -> Iterator[None]:
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        yield
    except Py4JJavaError as error:
        raise OSError(error.java_exception.toString()) from error
    except PySparkException as error:
        kind = FileNotFoundError if "PATH_NOT_FOUND" in str(error) else OSError
        raise kind(str(error).partition("\n")[0]) from error


class DataFrameFileSystem:
    """Through DataFrames alone, which is all that Spark Connect offers. They cannot delete."""

    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark

    def get_file_info(self, selector: fs.FileSelector) -> list[fs.FileInfo]:
        base = selector.base_dir
        try:
            with as_os_error():
                files = self.spark.read.load(literal_path(base), "binaryFile", recursiveFileLookup=True)
                found = files.select("path", "length").collect()
        except FileNotFoundError:
            return []
        # Spark lists a path with a scheme and with escapes, so only its end is like `base`.
        below = {row.path.rpartition(f"/{base.rpartition('/')[2]}/")[2]: row.length for row in found}
        if selector.recursive:
            return [
                fs.FileInfo(f"{base}/{name}", fs.FileType.File, size=size) for name, size in below.items()
            ]
        folders = {name.partition("/")[0] for name in below if "/" in name}
        return [fs.FileInfo(f"{base}/{name}", fs.FileType.Directory) for name in folders]

    def open_input_file(self, path: str) -> pa.NativeFile:
        with as_os_error():
            return pa.BufferReader(read_with_spark(self.spark, path))

    @contextmanager
    def open_output_stream(self, path: str) -> Iterator[io.BytesIO]:
        """For a small text file. As on S3, it appears whole when the stream is closed."""
        yield (stream := io.BytesIO())
        with as_os_error():
            self._write(path, stream.getvalue())

    def _write(self, path: str, text: bytes) -> None:
        """Spark writes only folders, so `path` becomes one that holds a single file."""
        from pyspark.sql.functions import lit

        self.spark.range(0, 1, 1, 1).select(lit(text.decode())).write.text(path, compression="none")


class HadoopFileSystem(DataFrameFileSystem):
    """Through the driver's JVM, with Spark's own connectors and credentials, and with no Spark job."""

    def __init__(self, spark: SparkSession, uri: str) -> None:
        super().__init__(spark)
        with as_os_error():
            self._hadoop = Hadoop(spark)
            self._filesystem = self._hadoop.filesystem(uri)
            self.qualified_uri = self._filesystem.makeQualified(self._hadoop.path(uri)).toString()

    def get_file_info(self, selector: fs.FileSelector) -> list[fs.FileInfo]:
        with as_os_error():
            return list(self._list(selector.base_dir, selector.recursive))

    def _list(self, base: str, recursive: bool) -> Iterator[fs.FileInfo]:
        folder = self._hadoop.path(base)
        entries: Any = self._filesystem.listStatus(folder) if self._filesystem.exists(folder) else []
        for entry in entries:
            path = f"{base}/{entry.getPath().getName()}"
            if not entry.isDirectory():
                yield fs.FileInfo(path, fs.FileType.File, size=entry.getLen())
            elif recursive:
                yield from self._list(path, recursive)
            else:
                yield fs.FileInfo(path, fs.FileType.Directory)

    def delete_file(self, path: str) -> None:
        """Also removes a folder, if it is empty."""
        with as_os_error():
            self._filesystem.delete(self._hadoop.path(path), False)

    def delete_dir(self, path: str) -> None:
        """Also removes a file."""
        with as_os_error():
            self._filesystem.delete(self._hadoop.path(path), True)

    def _write(self, path: str, text: bytes) -> None:
        parent, _, name = path.rpartition("/")
        draft = self._hadoop.path(f"{parent}/.{name}.draft")
        stream = self._filesystem.create(draft)
        try:
            stream.write(text)
        finally:
            stream.close()
        if not self._filesystem.rename(draft, self._hadoop.path(path)):
            raise OSError(f"could not rename {draft.toString()}")
