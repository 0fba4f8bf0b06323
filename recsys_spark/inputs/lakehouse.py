"""Folders of Parquet files that are really tables. They also hold deleted and replaced rows."""

from __future__ import annotations

import logging
import re
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import unquote

from pyarrow import fs

from recsys_spark.engine.storage import literal_path, s3_path
from recsys_spark.errors import DataError
from recsys_spark.inputs import spark_files
from recsys_spark.inputs.files import File
from recsys_spark.inputs.locate import InputFiles

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

log = logging.getLogger(__name__)

# A table's format, by a file that it keeps under its root.
MARKERS = {
    "Delta": re.compile(r"/_delta_log/\d+\.json$"),
    "Hudi": re.compile(r"/\.hoodie/hoodie\.properties$"),
    "Iceberg": re.compile(r"/metadata/(v\d+|\d+-[\w-]+)(\.gz)?\.metadata\.json$"),
}
MARKER_FOLDERS = ("_delta_log", ".hoodie", "metadata")
REMOTE_FOLDERS_CHECKED = 10  # each takes a request or a Spark job. Any one folder of a table reveals it
PLAIN_FEATURES = {"timestampNtz", "vacuumProtocolCheck", "v2Checkpoint"}  # its files can be read as they are
AS_A_TABLE = (
    "Run the job on a Spark that has the table in its catalog, with table:NAME; or export it to Parquet."
)


def current_rows(spark: SparkSession | None, found: InputFiles, files: list[File]) -> list[File] | DataFrame:
    """`files`, unless they belong to a table. Then the table, or the files of its current version."""
    tables = _tables(spark, [file for file in files if file.format == "parquet"]) if found.is_folder else {}
    if not tables:
        return files
    root, kind = min(tables.items())
    if kind != "Delta":
        raise DataError(
            f"{root} is a table in the {kind} format, whose files hold old rows too. {AS_A_TABLE}"
        )
    is_part = found.version is None and ("*" in found.name or _depth(found.name) > _depth(root))
    if is_part or not all(file.path.startswith(f"{root}/") for file in files):
        raise DataError(f"{root} is a Delta table. Name that folder alone, and choose rows with --where.")
    if spark is not None:
        try:
            with spark_files.explained(f"Spark cannot read the Delta table {root}"):
                return spark_files.analyzed(spark.read.format("delta").load(root))
        except DataError as error:
            if "DATA_SOURCE_NOT_FOUND" not in str(error):
                raise
    return _current_files(root, files)


def _depth(location: str) -> int:
    """The same for /a/b, file:/a/b and hdfs://host/a/b."""
    return re.sub(r"^\w+:(//[^/]*)?", "", location).rstrip("/").count("/")


def _tables(spark: SparkSession | None, files: list[File]) -> dict[str, str]:
    """The format of each table that holds some of the files, by its root."""
    folders = sorted({re.sub(r"(/[^/]*=[^/]*)+$", "", file.folder) for file in files})
    if files and (files[0].s3 or files[0].spark_key is not None):
        folders = folders[:: 1 + len(folders) // REMOTE_FOLDERS_CHECKED]
    # Iceberg keeps files in data/, Delta may add a random prefix, and Hudi has folders such as 2024/01/31.
    roots = {folder.rsplit("/", up)[0] for folder in folders for up in range(min(4, _depth(folder) + 1))}
    tables: dict[str, str] = {}
    for path in _marker_candidates(spark, sorted(roots), files[0]) if files else ():
        for kind, marker in MARKERS.items():
            if found := marker.search(path):
                tables.setdefault(path[: found.start()], kind)
    return tables


def _marker_candidates(spark: SparkSession | None, roots: list[str], like: File) -> list[str]:
    paths = []
    for root in filter(None, roots):
        with suppress(OSError, DataError):  # a folder above the input may be closed to this user
            if like.spark_key is not None and spark is not None:
                pattern = f"{literal_path(root)}/{{{','.join(MARKER_FOLDERS)}}}/*.{{json,properties}}"
                paths += [file.path for file in spark_files.list_files(spark, pattern)]
                continue
            for name in MARKER_FOLDERS:
                selector = fs.FileSelector(f"{s3_path(root) or root}/{name}", allow_not_found=True)
                entries = (like.s3 or fs.LocalFileSystem()).get_file_info(selector)
                paths += [f"{root}/{name}/{entry.base_name}" for entry in entries]
    return paths


def _current_files(root: str, files: list[File]) -> list[File]:
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise DataError(
            f"{root} is a Delta table, and this Spark has no Delta connector. Run `pip install deltalake`, "
            "which is the extra `delta`."
        ) from None
    try:
        table = DeltaTable(re.sub(r"^s3[an]:", "s3:", root))
        features = set(table.protocol().reader_features or ()) - PLAIN_FEATURES
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            features.add("columnMapping")
        current = {unquote(uri).rpartition("/")[2] for uri in table.file_uris()}
    except (DeltaError, OSError) as error:
        raise DataError(f"Cannot read the Delta table {root}: {error}") from None
    if features:
        raise DataError(f"The Delta table {root} uses {', '.join(sorted(features))}. {AS_A_TABLE}")
    kept = [file for file in files if file.path.rpartition("/")[2] in current]
    if not kept or len(kept) != len(current):
        raise DataError(f"The Delta table {root} is empty, or some of its files are not in that folder.")
    log.info("Reading version %d of the Delta table %s", table.version(), root)
    return kept
