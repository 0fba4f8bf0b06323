"""Model folders that only Spark can reach, and the choice of route for a job."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import functions as F

from recsys_spark.engine import storage
from recsys_spark.engine.platform import is_local
from recsys_spark.engine.storage import Hadoop, literal_path
from recsys_spark.errors import SettingsError
from recsys_spark.hints import DEFAULT_MODEL
from recsys_spark.store.folders import Folder, LocalFolder, open_folder

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def folder_of_job(spark: SparkSession, uri: str | None) -> Folder:
    if is_local(spark) and not storage.has_scheme(uri or DEFAULT_MODEL):
        return open_folder(uri)
    if not uri:
        raise SettingsError("--out is required on a cluster. Name a folder that every node can write to.")
    if storage.is_mounted_volume(uri):  # Databricks does not let every kind of Python task open a Volume
        return LocalFolder(Path(uri), tasks_can_write=False)
    uri = storage.spark_uri(spark, uri)
    if storage.is_on_disk(spark, uri):
        return LocalFolder(path := storage.local_path(uri), f"file:{path}")
    # Where Spark has a connector it writes, so that its encryption and access settings apply.
    if storage.s3_path(uri) and not storage.may_have_connector(spark, uri):
        return open_folder(uri)
    return HadoopFolder(uri, spark) if Hadoop.of(spark) else SparkFolder(uri, spark)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        raise OSError(error.java_exception.toString()) from error
    except PySparkException as error:
        raise OSError(str(error).partition("\n")[0]) from error


class SparkFolder(Folder):
    """Through DataFrames alone, which is all that Spark Connect offers. They cannot delete."""

    can_delete = False

    def __init__(self, uri: str, spark: SparkSession) -> None:
        super().__init__(uri)
        self._spark = spark

    @_as_os_error()
    def files(self, path: str) -> dict[str, int]:
        try:
            files = self._spark.read.load(
                literal_path(self.locate(path)), "binaryFile", recursiveFileLookup=True
            )
            found = files.select("path", "length").collect()
        except AnalysisException as error:
            if "PATH_NOT_FOUND" in str(error):
                return {}
            raise
        return {row.path.rpartition(f"/{path}/")[2]: row.length for row in found}

    @_as_os_error()
    def open(self, path: str) -> pa.NativeFile:
        return pa.BufferReader(storage.read_with_spark(self._spark, self.locate(path)))

    @_as_os_error()
    def put(self, path: str, text: str) -> None:
        """Spark writes only folders, so `path` becomes one that holds a single file."""
        self._spark.range(0, 1, 1, 1).select(F.lit(text)).write.text(self.locate(path), compression="none")

    def delete(self, path: str) -> None:
        raise OSError("Spark Connect cannot delete files")

    @_as_os_error()
    def count_rows(self, path: str) -> tuple[int, int | None]:
        table = self._spark.read.parquet(literal_path(self.locate(path)))
        if "rank" not in table.columns:
            return table.count(), None
        rows, lists = table.agg(F.count("*"), F.count_if(F.col("rank") == 1)).collect()[0]
        return rows, lists


class HadoopFolder(SparkFolder):
    """Through the driver's JVM, with Spark's own connectors and credentials, and with no job."""

    can_delete = True

    @_as_os_error()
    def __init__(self, uri: str, spark: SparkSession) -> None:
        self._hadoop = Hadoop(spark)
        self._filesystem = self._hadoop.filesystem(uri)
        super().__init__(self._filesystem.makeQualified(self._hadoop.path(uri)).toString(), spark)

    def _path(self, path: str) -> Any:
        return self._hadoop.path(self.locate(path))

    def _entries(self, path: str) -> Any:
        return (
            self._filesystem.listStatus(self._path(path)) if self._filesystem.exists(self._path(path)) else []
        )

    @_as_os_error()
    def subfolders(self, path: str) -> set[str]:
        return {entry.getPath().getName() for entry in self._entries(path) if entry.isDirectory()}

    @_as_os_error()
    def files(self, path: str) -> dict[str, int]:
        found: dict[str, int] = {}
        for entry in self._entries(path):
            name = entry.getPath().getName()
            if entry.isDirectory():
                found |= {f"{name}/{inner}": size for inner, size in self.files(f"{path}/{name}").items()}
            else:
                found[name] = entry.getLen()
        return found

    @_as_os_error()
    def put(self, path: str, text: str) -> None:
        parent, _, name = path.rpartition("/")
        draft = self._path(f"{parent}/.{name}.draft")
        stream = self._filesystem.create(draft)
        try:
            stream.write(text.encode())
        finally:
            stream.close()
        if not self._filesystem.rename(draft, self._path(path)):
            raise OSError(f"could not rename {draft.toString()}")

    @_as_os_error()
    def delete(self, path: str) -> None:
        self._filesystem.delete(self._path(path), True)

    def tidy(self, path: str) -> None:
        with suppress(Py4JJavaError):  # Hadoop refuses unless the folder is empty
            self._filesystem.delete(self._path(path), False)
