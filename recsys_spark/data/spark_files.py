"""Files that only Spark can open: on a cluster's filesystem, in a bucket, or behind Spark Connect."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import TYPE_CHECKING

from recsys_spark.data.files import HEAD_BYTES, File
from recsys_spark.data.layout import HEAD_ROWS
from recsys_spark.engine.storage import literal_path
from recsys_spark.errors import DataError, RecsysError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

FILE_KEY = "xxhash64(_metadata.file_path) AS file"
FETCHED_WHOLE = 2**24  # up to this size, one job reads all the files' heads


@contextmanager
def explained(subject: str) -> Iterator[None]:
    """Turn Spark's refusal of a path, table or condition into a short message."""
    try:
        yield
    except RecsysError:
        raise
    except Exception as error:  # classic Spark, Connect and Hadoop share no narrower class
        cause = str(getattr(error, "java_exception", error)).strip().partition("\n")[0]
        raise DataError(f"{subject}: {re.sub(r' SQLSTATE.*', '', cause)}") from None


def list_files(spark: SparkSession, pattern: str) -> list[File]:
    """The files that match, and those in folders that do. Spark leaves out hidden files and empty ones."""
    from pyspark.errors import AnalysisException

    reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)  # infers no partitions
    with explained(f"Spark cannot list {pattern}"):
        try:
            frame = reader.load(pattern)
            rows = frame.selectExpr("path", "length", "unix_millis(modificationTime)", FILE_KEY).collect()
        except AnalysisException as error:
            if "PATH_NOT_FOUND" in str(error):
                return []
            raise
    return [File(*row) for row in sorted(rows)]


def heads(spark: SparkSession, files: Sequence[File]) -> dict[int | None, bytes]:
    """The first bytes of each text file, uncompressed, by its key."""
    found: dict[int | None, bytes] = {}
    small = [file for file in files if file.size <= FETCHED_WHOLE and not file.compression]
    others = [file for file in files if file.size > FETCHED_WHOLE or file.compression]
    with explained("Spark cannot read the ratings"):
        if small:
            whole = spark.read.format("binaryFile").load([literal_path(file.path) for file in small])
            starts = whole.selectExpr(FILE_KEY, f"substring(content, 1, {HEAD_BYTES})")
            found = {key: bytes(start) for key, start in starts.collect()}
        for start in range(0, len(others), 100):
            tops = [lines(spark, [file]).where("split = 0").limit(HEAD_ROWS) for file in others[start:][:100]]
            for key, _, line in reduce(lambda a, b: a.union(b), tops).collect():
                found[key] = found.get(key, b"") + bytes(line)
    return found


def lines(spark: SparkSession, files: Sequence[File], splittable: bool = True) -> DataFrame:
    """`file`, `split` (the offset at which the line's part of the file starts) and `line`, as raw bytes."""
    paths = [literal_path(file.path) for file in files]
    if splittable:
        frame, line = spark.read.text(paths), "CAST(value AS binary)"
    else:
        # Only the multi-line CSV reader streams a file in one task. Latin-1 carries any byte unchanged.
        frame = spark.read.csv(paths, "value string", "\x01", "ISO-8859-1", quote="", multiLine=True)
        line = "encode(coalesce(value, ''), 'ISO-8859-1')"
    return frame.selectExpr(FILE_KEY, "_metadata.file_block_start AS split", f"concat({line}, X'0A') AS line")


def open_table(spark: SparkSession, given: str) -> DataFrame:
    """The table that `table:NAME` names."""
    with explained(f"Spark cannot read {given}"):
        frame = spark.table(given.partition(":")[2])
        frame.schema  # noqa: B018 (Spark Connect analyzes a plan only when asked)
    return frame
