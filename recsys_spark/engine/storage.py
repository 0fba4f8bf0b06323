"""Which of Arrow, Hadoop and Spark can reach a location, and under what name."""

from __future__ import annotations

import os
import re
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
from pyarrow import fs

from recsys_spark.engine.platform import is_local, on_databricks, read_conf, spark_context
from recsys_spark.engine.scratch import temporary_folder
from recsys_spark.engine.versions import has_tested_internals

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

BYTES_PER_ROW = 16 * 2**20  # Spark Connect refuses a row of 128 MB
# With one of these, Spark has an identity or a key that Arrow lacks.
S3_SETTINGS = ("access.key", "assumed.role.arn", "encryption.algorithm", "server-side-encryption-algorithm")


class Destination(NamedTuple):
    """A new folder for a table's Parquet files."""

    uri: str  # as Spark knows it
    filesystem: fs.FileSystem | None = None  # None if only Spark can write there
    path: str = ""  # within `filesystem`
    tasks_can_write: bool = False


def has_scheme(location: str) -> bool:
    """Other than `file:`."""
    return re.match(r"[A-Za-z][\w+.-]+:/", location) is not None and not location.startswith("file:")


def local_path(location: str) -> Path:
    """The absolute path that a plain path or a `file:` URI names."""
    return Path(re.sub(r"^file:(//)?", "", location)).expanduser().resolve()


def literal_path(uri: str) -> str:
    """Spark's readers take every path as a pattern, in which `data [2024]` would match nothing."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", uri)


def spark_uri(spark: SparkSession, location: str) -> str:
    """On Databricks, the file that Python calls `/dbfs/x` is `dbfs:/x` to Spark."""
    may_be_databricks = on_databricks() or spark_context(spark) is None
    return re.sub(r"^/dbfs/", "dbfs:/", location) if may_be_databricks else location


def is_mounted_volume(location: str) -> bool:
    """A Volume has the same path in Python and in Spark, but only on Databricks' own machines."""
    parts = PurePosixPath(location).parts
    return on_databricks() and parts[:2] == ("/", "Volumes") and Path(*parts[:5]).is_dir()


def is_on_disk(spark: SparkSession | None, location: str) -> bool:
    """Whether `location` names a path of this machine. On a cluster, a plain path may be on HDFS."""
    if has_scheme(location):
        return False
    if spark is None or is_local(spark) or is_mounted_volume(location):
        return True
    if spark_context(spark) is None:  # a Connect client's disk is not the server's
        return False
    default_filesystem = hadoop_setting(spark, "fs.defaultFS") or ("dbfs:" if on_databricks() else "file:")
    return location.startswith("file:") or default_filesystem.startswith("file:")


def s3_path(uri: str) -> str | None:
    """`bucket/key`, or None if the URI is not on S3."""
    return found[1] if (found := re.fullmatch(r"s3[an]?://([^/].*)", uri)) else None


def s3_filesystem(path: str) -> fs.FileSystem:
    """With the usual AWS credentials. With an endpoint of the user's own, Amazon is not asked anything."""
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        return fs.S3FileSystem(endpoint_override=endpoint, region=os.environ.get("AWS_REGION", "us-east-1"))
    return fs.S3FileSystem(region=fs.resolve_s3_region(path.partition("/")[0]))


def s3_needs_spark(spark: SparkSession, path: str) -> bool:
    """Whether Spark has its own way to this bucket, so that Arrow would be refused or see another one."""
    if on_databricks():  # Unity Catalog holds the credentials
        return True

    def setting(name: str) -> str | None:
        bucket = path.partition("/")[0]
        return hadoop_setting(spark, f"fs.s3a.bucket.{bucket}.{name}") or hadoop_setting(
            spark, f"fs.s3a.{name}"
        )

    endpoint = setting("endpoint") or ""
    return (
        bool(endpoint and "amazonaws.com" not in endpoint and endpoint != os.environ.get("AWS_ENDPOINT_URL"))
        or hadoop_setting(spark, "fs.s3.cse.enabled") == "true"
        or any(setting(name) not in (None, os.environ.get("AWS_ACCESS_KEY_ID")) for name in S3_SETTINGS)
    )


class Hadoop:
    """Hadoop's API in the driver's JVM: Spark's own connectors and credentials, with no Spark job."""

    def __init__(self, spark: Any) -> None:
        self.api = spark._jvm.org.apache.hadoop.fs
        self.conf = spark._jsparkSession.sessionState().newHadoopConf()

    @staticmethod
    def of(spark: SparkSession) -> Hadoop | None:
        return Hadoop(spark) if spark_context(spark) and has_tested_internals("pyspark") else None

    def path(self, uri: str) -> Any:
        return self.api.Path(uri)

    def filesystem(self, uri: str) -> Any:
        return self.path(uri).getFileSystem(self.conf)

    def read(self, uri: str) -> pa.Buffer:
        """Through a temporary file, which keeps the content out of the JVM's heap."""
        with temporary_folder() as folder:
            copy = folder / "copy"
            self.filesystem(uri).copyToLocalFile(False, self.path(uri), self.path(f"file:{copy}"), True)
            return pa.py_buffer(copy.read_bytes())


def hadoop_setting(spark: SparkSession, key: str) -> str | None:
    if hadoop := Hadoop.of(spark):
        return hadoop.conf.get(key) or None
    return read_conf(spark, key) or read_conf(spark, f"spark.hadoop.{key}")


def may_have_connector(spark: SparkSession, uri: str) -> bool:
    """False if Spark is known to lack one for the URI's scheme, as pip's PySpark does for S3."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        if hadoop := Hadoop.of(spark):
            hadoop.api.FileSystem.getFileSystemClass(uri.partition(":")[0], hadoop.conf)
    except (Py4JError, PySparkException):
        return False
    return True


def read_with_spark(spark: SparkSession, uri: str) -> pa.Buffer:
    """The whole of a file that only Spark can open."""
    if hadoop := Hadoop.of(spark):
        return hadoop.read(uri)
    file = spark.read.format("binaryFile").load(literal_path(uri))
    starts = f"sequence(1, int(length) + 1, {BYTES_PER_ROW})"
    pieces = file.selectExpr(
        f"posexplode(transform({starts}, at -> substring(content, at, {BYTES_PER_ROW})))"
    )
    return pa.py_buffer(b"".join(piece for _, piece in sorted(pieces.collect())))
