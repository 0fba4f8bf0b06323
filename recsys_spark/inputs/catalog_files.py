"""Catalogs and other tables that are small enough for the driver to read whole."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.errors import DataError
from recsys_spark.inputs.catalog_columns import CATALOG_NAMES
from recsys_spark.inputs.cells import flattened, trimmed
from recsys_spark.inputs.files import File
from recsys_spark.inputs.formats.base import Reader, ReadOptions, open_reader
from recsys_spark.inputs.formats.delimited import DelimitedReader
from recsys_spark.inputs.formats.dialect import Dialect
from recsys_spark.inputs.formats.text import SHOWN_CHARACTERS
from recsys_spark.inputs.spelling import name_key
from recsys_spark.settings.input import InputSettings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

MOST_BYTES = 2**30
MOST_ITEMS = 10_000_000
UNNAMED = ("id", "title", "genres")  # the columns of a catalog with no header
# ml-100k's u.item has no header, and a column of 0 or 1 for each genre.
GENRE_FLAGS = (
    *("Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama", "Fantasy"),
    *("Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller", "War", "Western"),
)
U_ITEM = Dialect("|", ("id", "title", "released", "on video", "url", "unknown", *GENRE_FLAGS), quoted=False)


@dataclass
class Rejected:
    allowed: int
    rows: list[dict[str, str]] = field(default_factory=list)


def read_catalog_files(
    spark: SparkSession | None, files: Sequence[File], nearby: Sequence[File], settings: InputSettings
) -> tuple[pa.Table, list[dict[str, str]]]:
    """The catalog, and the malformed rows that --max-bad-rows allowed: their file, reason and text."""
    if sum(file.size for file in files) > MOST_BYTES:
        raise DataError(
            f"The catalog {files[0].path} is over 1 GB. Leave out the columns that you do not need."
        )
    known = {key for tiers in CATALOG_NAMES.values() for tier in tiers for key in tier.split()}
    known |= {
        name_key(name)
        for name in (settings.item_column, settings.title_column)
        if name and not name.isdecimal()
    }
    tables: list[pa.Table] = []
    rejected = Rejected(settings.max_bad_rows)
    for file in files:
        encoding = settings.encoding or _movielens_encoding(file, nearby)
        for table in read_tables(spark, file, known, encoding, settings.separator, rejected):
            tables.append(_with_genres(table) if file.name == "u.item" else table)
    if not tables:
        raise DataError(f"{files[0].path} is empty: it lists no items.")
    try:
        return pa.concat_tables(tables, promote_options="permissive"), rejected.rows
    except pa.ArrowException as error:
        raise DataError(f"The catalog's files in {files[0].folder} disagree: {error}") from None


def read_tables(
    spark: SparkSession | None,
    file: File,
    known_names: Collection[str],
    encoding: str | None,
    separator: str | None = None,
    rejected: Rejected | None = None,
) -> Iterator[pa.Table]:
    """A file's rows in consecutive tables. A text file's cells are text."""
    reader = open_reader(
        file.fetched(spark), ReadOptions(known_names, separator, encoding=encoding, every_row=True)
    )
    _name_columns(reader)
    for batch in reader.read(reader.names):
        for reason, text in batch.ragged:
            if rejected is None or len(rejected.rows) >= rejected.allowed:
                remedy = (
                    "Put quotes around a cell that holds a separator" if file.format != "json" else "Fix it"
                )
                option = "" if rejected is None else ", or raise --max-bad-rows to set such rows aside"
                raise DataError(
                    f"{file.path}, line {reader.line_of(text)}: {reason}.\n"
                    f"    {text[:SHOWN_CHARACTERS]}\n{remedy}{option}."
                )
            rejected.rows.append({"file": file.path, "reason": reason, "row": text})
        table = batch.table
        yield (
            _without_blank_rows(table)
            if isinstance(reader, DelimitedReader) and trimmed(table[0]).null_count
            else table
        )


def collect_table(frame: DataFrame, name: str) -> pa.Table:
    rows = frame.limit(MOST_ITEMS + 1)
    # Spark 3.5 reaches Arrow only through pandas, which would round 64-bit ids in a column with gaps.
    table = (
        rows.toArrow()
        if hasattr(rows, "toArrow")
        else pa.Table.from_pylist([row.asDict(True) for row in rows.collect()])
    )
    if not 0 < len(table) <= MOST_ITEMS:
        raise DataError(f"{name} must list from 1 to {MOST_ITEMS:,} items.")
    return flattened(table)


def table_checksum(table: pa.Table) -> int:
    """It changes with any cell, and not with the order of the rows."""
    rows = (row for batch in table.to_batches(10_000) for row in batch.to_pylist())
    return sum(int.from_bytes(hashlib.blake2b(repr(row).encode(), digest_size=8).digest()) for row in rows)


def _name_columns(reader: Reader) -> None:
    if not isinstance(reader, DelimitedReader):
        return
    if reader.file.name == "u.item":
        reader.dialect = U_ITEM
    elif not reader.has_header and len(reader.names) <= len(UNNAMED):
        reader.dialect = replace(reader.dialect, names=UNNAMED[: len(reader.names)])
    reader.names = reader.dialect.names


def _movielens_encoding(file: File, nearby: Sequence[File]) -> str | None:
    """100k and 1m are Latin-1. 10m, the one such edition with tags, is UTF-8."""
    has_tags = any(other.name == "tags.dat" for other in nearby)
    return "latin-1" if file.name == "u.item" or (file.name == "movies.dat" and not has_tags) else None


def _with_genres(table: pa.Table) -> pa.Table:
    flagged = [pc.if_else(pc.equal(table[genre], "1"), genre, "") for genre in GENRE_FLAGS]
    return table.select(["id", "title"]).append_column("genres", pc.binary_join_element_wise(*flagged, "|"))


def _without_blank_rows(table: pa.Table) -> pa.Table:
    return table.filter(pc.coalesce(*map(trimmed, table.columns)).is_valid())
