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

from recsys_spark.errors import SettingsError
from recsys_spark.runtime.platform import is_local, spark_context
from recsys_spark.store.folders import DEFAULT_MODEL, Folder, LocalFolder, literal_path, local_path

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


def folder_of_job(spark: SparkSession, uri: str | None) -> Folder:
    if is_local(spark) and (path := local_path(uri or DEFAULT_MODEL)):
        return LocalFolder(path)
    if not uri:
        raise SettingsError("--out is required on a cluster. Name a folder that every node can write to.")
    if uri.startswith("/Volumes/"):  # a Databricks Volume has the same path in Python and in Spark
        return LocalFolder(Path(uri))
    if spark_context(spark) is None:
        return SparkFolder(uri, spark)
    folder = HadoopFolder(uri, spark)
    shared_disk = local_path(folder.uri)
    return LocalFolder(shared_disk, folder.uri) if shared_disk else folder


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

    def _binary_files(self, path: str) -> DataFrame:
        return self._spark.read.load(literal_path(self.locate(path)), "binaryFile", recursiveFileLookup=True)

    @_as_os_error()
    def files(self, path: str) -> dict[str, int]:
        try:
            found = self._binary_files(path).select("path", "length").collect()
        except AnalysisException as error:
            if "PATH_NOT_FOUND" in str(error):
                return {}
            raise
        return {row.path.rpartition(f"/{path}/")[2]: row.length for row in found}

    @_as_os_error()
    def open(self, path: str) -> pa.NativeFile:
        return pa.BufferReader(self._binary_files(path).select("content").collect()[0].content)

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
    def __init__(self, uri: str, spark: Any) -> None:
        self._apache = spark._jvm.org.apache
        root = self._apache.hadoop.fs.Path(uri)
        self._filesystem = root.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
        super().__init__(self._filesystem.makeQualified(root).toString(), spark)

    def _path(self, path: str) -> Any:
        return self._apache.hadoop.fs.Path(self.locate(path))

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
    def open(self, path: str) -> pa.NativeFile:
        stream = self._filesystem.open(self._path(path))
        try:
            return pa.BufferReader(self._apache.commons.io.IOUtils.toByteArray(stream))
        finally:
            stream.close()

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
