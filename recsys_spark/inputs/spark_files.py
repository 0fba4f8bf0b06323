"""Files that only Spark can open: on a cluster's filesystem, in a bucket, or behind Spark Connect."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import TYPE_CHECKING, Any

from recsys_spark.engine.storage import literal_path
from recsys_spark.errors import DataError, RecsysError
from recsys_spark.inputs.files import HEAD_BYTES, File
from recsys_spark.inputs.formats.base import FIRST_ROWS, FirstRows, first_rows_of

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


@contextmanager
def data_errors_explained(name: str) -> Iterator[None]:
    """Explain a query that failed on a value, as a cast or a division in --where can."""
    try:
        yield
    except Exception as error:
        # SQLSTATE class 22 is "data exception". Spark 3.5 leaves it out of its messages.
        found = re.search(
            r"\[(CAST_\w+|DIVIDE_BY_ZERO|\w+_OVERFLOW)\] .*|\[\w+\] .*(?= SQLSTATE: 22)", str(error)
        )
        if found is None or isinstance(error, RecsysError):
            raise
        raise DataError(
            f"Spark cannot evaluate a row of {name}: {found[0].partition(' SQLSTATE')[0]}"
        ) from None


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


def text_starts(spark: SparkSession, files: Sequence[File], encoding: str | None) -> list[bytes]:
    """The first bytes of each text file, uncompressed and as UTF-8."""
    if (encoding or "").startswith(("utf-16", "utf-32")):
        raise DataError(f"Spark cannot split {encoding} text into lines. Save the files as UTF-8.")
    found: dict[int | None, bytes] = {}
    small = [file for file in files if file.size <= FETCHED_WHOLE and not file.compression]
    others = [file for file in files if file.size > FETCHED_WHOLE or file.compression]
    with explained("Spark cannot read the ratings"):
        if small:
            whole = spark.read.format("binaryFile").load([literal_path(file.path) for file in small])
            starts = whole.selectExpr(FILE_KEY, f"substring(content, 1, {HEAD_BYTES})")
            found = {key: bytes(start) for key, start in starts.collect()}
        for start in range(0, len(others), 100):
            tops = [
                lines(spark, [file]).where("split = 0").limit(FIRST_ROWS) for file in others[start:][:100]
            ]
            for key, _, line in reduce(lambda a, b: a.union(b), tops).collect():
                found[key] = found.get(key, b"") + bytes(line)
    return [found.get(file.spark_key, b"").decode(encoding or "utf-8", "replace").encode() for file in files]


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


def read_frame(spark: SparkSession, files: Sequence[File], name: str) -> DataFrame:
    """Files of a format that has types, such as Parquet, through Spark's reader for it."""
    if other := [file.path for file in files if file.format != files[0].format]:
        raise DataError(f"{name} mixes formats: {files[0].path} and {other[0]}. Spark reads one at a time.")
    reader = spark.read.format(files[0].format or "").option("mergeSchema", True)
    if any("=" in file.folder for file in files):
        reader = reader.option("basePath", re.sub(r"/[^/]*=.*", "", files[0].folder))
    with explained(f"Spark cannot read {name}"):
        return analyzed(reader.load([literal_path(file.path) for file in files]))


def open_table(spark: SparkSession, given: str) -> DataFrame:
    """The table that `table:NAME` names."""
    with explained(f"Spark cannot read {given}"):
        return analyzed(spark.table(given.partition(":")[2]))


def with_nested_fields(frame: DataFrame) -> DataFrame:
    """Add a column `user.id` for the field `id` of a nested column `user`."""

    def leaves(struct: Any, path: list[str]) -> Iterator[list[str]]:
        for field in struct.fields:
            is_nested = field.dataType.typeName() == "struct"
            yield from leaves(field.dataType, [*path, field.name]) if is_nested else [[*path, field.name]]

    nested = [path for path in leaves(frame.schema, []) if len(path) > 1]
    columns = {".".join(path): frame[".".join(map(quoted, path))] for path in nested}
    return frame.withColumns(columns) if columns else frame


def first_rows(frame: DataFrame, columns: Sequence[str], name: str) -> FirstRows:
    if not columns:
        return {}
    with explained(f"Spark cannot read {name}"):
        text = frame.selectExpr(*(f"string({quoted(column)}) AS {quoted(column)}" for column in columns))
        return first_rows_of([row.asDict() for row in text.take(FIRST_ROWS)], columns)


def analyzed(frame: DataFrame) -> DataFrame:
    """Raise now what is wrong with a plan. Spark Connect analyzes one only when asked for its schema."""
    frame.schema  # noqa: B018
    return frame


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
