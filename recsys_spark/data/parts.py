"""What the head of each ratings file says about how to read it. Runs on the driver, and imports no pandas."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import unquote

import pyarrow as pa

from recsys_spark.data import spark_files
from recsys_spark.data.cells import looks_like_integers
from recsys_spark.data.columns import REQUIRED, Head, assign_roles, known_names
from recsys_spark.data.files import HEAD_BYTES, File, head_text, read_chunks
from recsys_spark.data.layout import HEAD_ROWS, Layout, find_layout
from recsys_spark.data.spelling import MISSING, decimal_mark, is_number
from recsys_spark.data.times import shows_day_first, usual_time_format
from recsys_spark.data.validate import Reading
from recsys_spark.errors import DataError
from recsys_spark.settings.input import InputSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

COMPRESSION_RATIO = 4  # about what gzip achieves on ratings
LEAST_PIECE_BYTES = 2**20


@dataclass(frozen=True)
class Part:
    """One file of ratings."""

    file: File
    reading: Reading
    names: tuple[str, ...]
    numeric: frozenset[str]  # the columns that begin with numbers
    text_ids: frozenset[str]  # the roles whose first ids are not all integers
    estimated_rows: int
    most_pieces: int
    layout: Layout | None = None  # None for Parquet
    encoding: str | None = None
    partition: dict[str, str] = field(default_factory=dict)  # from folders such as day=2024-01-31


def describe_files(spark: SparkSession | None, files: Sequence[File], settings: InputSettings) -> list[Part]:
    if len(files) > 1:
        for file in files:
            if not file.size:
                log.warning("%s is empty", file.path)
        files = [file for file in files if file.size] or files
    if spark is not None and files[0].spark_key is not None:
        if (settings.encoding or "").startswith(("utf-16", "utf-32")):
            raise DataError(
                f"Spark cannot split {settings.encoding} text into lines. Save the files as UTF-8."
            )
        heads = spark_files.heads(spark, files)
        starts = [heads.get(file.spark_key, b"") for file in files]
        starts = [start.decode(settings.encoding or "utf-8", "replace").encode() for start in starts]
        parts = [_text_part(file, start, settings) for file, start in zip(files, starts, strict=True)]
    else:
        with ThreadPoolExecutor(16 if files[0].s3 else 1) as pool:  # a request to S3 is mostly waiting
            parts = list(pool.map(lambda file: _opened_part(file, settings), files))

    rated = {"rating" in part.reading.columns: part.file.path for part in parts}
    if len(rated) > 1:
        raise DataError(
            f"{rated[True]} has a rating column, but {rated[False]} has none. "
            "Move one of them, or pass --rating-column none."
        )
    return parts


def describe(head: Head, has_header: bool, settings: InputSettings, name: str) -> Reading:
    columns = assign_roles(head, has_header, settings, name)
    time = columns.get("time")
    return Reading(
        name,
        columns,
        decimal=settings.decimal or decimal_mark(cell for cells in head.values() for cell in cells),
        time_format=settings.time_format or (usual_time_format(time, head[time]) if time else None),
        shows_day_first=time is not None and shows_day_first(head[time]),
    )


def head_of(rows: Sequence[dict[str, object]], names: Sequence[str]) -> Head:
    return {name: ["" if row[name] is None else str(row[name]).strip() for row in rows] for name in names}


def text_id_roles(head: Head, reading: Reading) -> frozenset[str]:
    names = {role: reading.columns[role] for role in REQUIRED}
    return frozenset(
        role for role, name in names.items() if not looks_like_integers(set(head[name]) - {name})
    )


def numeric_columns(head: Head) -> frozenset[str]:
    return frozenset(
        name for name, cells in head.items() if all(is_number(cell) or cell in MISSING for cell in cells[:20])
    )


@contextmanager
def parquet_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{name} cannot be read as Parquet: {error}") from None


def _opened_part(file: File, settings: InputSettings) -> Part:
    if not file.is_parquet:
        start = next(read_chunks(file, settings.encoding, HEAD_BYTES), b"")
        if not start.startswith(b"PAR1\x15"):
            return _text_part(file, start, settings)
    return _parquet_part(file, settings)


def _text_part(file: File, start: bytes, settings: InputSettings) -> Part:
    text = head_text(start)
    layout, rows = find_layout(text, file.path, known_names(settings), settings.separator, settings.header)
    head = {name: [row[i] for row in rows] for i, name in enumerate(layout.names)}
    reading = describe(head, layout.has_header, settings, file.path)
    size = file.size * (COMPRESSION_RATIO if file.compression else 1)
    encoding = None if settings.encoding == "utf-8" else settings.encoding
    return Part(
        file,
        reading,
        layout.names,
        numeric_columns(head),
        text_id_roles(head, reading),
        estimated_rows=max(size * len(text.splitlines()) // len(start), 1),
        most_pieces=1 if file.compression or encoding else file.size // LEAST_PIECE_BYTES,
        layout=layout,
        encoding=encoding,
    )


def _parquet_part(file: File, settings: InputSettings) -> Part:
    from pyarrow.parquet import ParquetFile

    with (
        parquet_errors(file.path),
        ParquetFile(file.open(), buffer_size=HEAD_BYTES, pre_buffer=False) as opened,
    ):
        schema, metadata = opened.schema_arrow, opened.metadata
        # Only these decide anything, and turning a timestamp into Python's would import pandas.
        plain = [
            column.name
            for column in schema
            if not column.type.num_fields and not pa.types.is_temporal(column.type)
        ]
        first = next(opened.iter_batches(HEAD_ROWS, columns=plain, use_threads=False), None)
    folders = (unquote(folder).partition("=") for folder in file.folder.split("/") if "=" in folder)
    partition = {name: value for name, _, value in folders if name not in schema.names}
    head: Head = (
        {name: [] for name in schema.names}
        | dict(head_of(first.to_pylist() if first else [], plain))
        | {name: [value] for name, value in partition.items()}
    )
    reading = describe(head, True, settings, file.path)
    return Part(
        file,
        reading,
        tuple(head),
        numeric_columns({name: cells for name, cells in head.items() if cells}),
        text_id_roles(head, reading),
        estimated_rows=max(metadata.num_rows, 1),
        most_pieces=metadata.num_row_groups,
        partition=partition,
    )
