"""A file of ratings: its reader, and which columns to read. Opening one reads only its first rows."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import unquote

import pyarrow as pa

from recsys_spark.errors import DataError
from recsys_spark.inputs import spark_files
from recsys_spark.inputs.columns import chosen_columns, find_column, known_names, roles_by_name, usual_keys
from recsys_spark.inputs.files import File
from recsys_spark.inputs.formats.base import (
    WHOLE_FILE,
    FileSplit,
    Reader,
    ReadOptions,
    RowBatch,
    open_reader,
    reader_class,
)
from recsys_spark.inputs.mapping import ColumnMapping, map_columns
from recsys_spark.inputs.validate import RawRows
from recsys_spark.settings.input import NONE, InputSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
LATE_ROLES = ("rating", "event", "time")  # optional, so a file is read even if its first rows lack them


@dataclass(frozen=True)
class RatingsFile:
    reader: Reader
    mapping: ColumnMapping
    partition: dict[str, str]  # the columns that come from folder names such as day=2024-01-31
    open_roles: list[str]  # those that neither a column nor an option has settled

    @property
    def names(self) -> list[str]:
        return [*self.reader.names, *self.partition]

    @property
    def stored_columns(self) -> list[str]:
        """The mapped columns that are in the file itself."""
        return [name for name in dict.fromkeys(self.mapping.columns.values()) if name not in self.partition]

    @property
    def estimated_rows(self) -> int:
        return max(self.reader.estimated_rows, 1)

    def read(self, split: FileSplit = WHOLE_FILE) -> Iterator[RawRows]:
        return self.by_role(self.reader.read(self.stored_columns, split))

    def by_role(self, batches: Iterable[RowBatch]) -> Iterator[RawRows]:
        for batch in batches:
            self._refuse_late_columns(batch)
            table = batch.table
            columns = {
                role: pa.repeat(self.partition[name], len(table)) if name in self.partition else table[name]
                for role, name in self.mapping.columns.items()
            }
            table = pa.Table.from_arrays(list(columns.values()), list(columns))
            yield RawRows(self.mapping, table, batch.ragged, batch.row_text)

    def _refuse_late_columns(self, batch: RowBatch) -> None:
        late = batch.late_columns(usual_keys(self.open_roles)) if batch.late_columns else ()
        for role, name in roles_by_name(list(late), self.open_roles, self.mapping.name).items():
            raise DataError(
                f"The first rows of {self.mapping.name} have no {name}, and later ones do. "
                f"Pass --{role}-column {name} to read it, or --{role}-column none."
            )


def open_files(
    spark: SparkSession | None, files: Sequence[File], settings: InputSettings
) -> list[RatingsFile]:
    if len(files) > 1:
        for file in files:
            if not file.size:
                log.warning("%s is empty", file.path)
        files = [file for file in files if file.size] or files
    options = ReadOptions(known_names(settings), settings.separator, settings.header, settings.encoding)
    readers: Iterable[Reader]
    if spark is not None and files[0].spark_key is not None:
        starts = spark_files.text_starts(spark, files, settings.encoding)
        readers = [
            reader_class(file.format or "csv")(file, options, start)
            for file, start in zip(files, starts, strict=True)
        ]
    else:
        with ThreadPoolExecutor(16 if files[0].s3 else 1) as pool:  # a request to S3 is mostly waiting
            readers = list(pool.map(lambda file: open_reader(file, options), files))
    opened = [_with_columns(reader, settings) for reader in readers]

    for role in ("rating", "event"):
        having = {role in file.mapping.columns: file.mapping.name for file in opened}
        if len(having) > 1:
            raise DataError(
                f"{having[True]} has the {role} column, but {having[False]} has none. "
                f"Move one of them, or pass --{role}-column none."
            )
    return opened


def _with_columns(reader: Reader, settings: InputSettings) -> RatingsFile:
    folders = (unquote(folder).partition("=") for folder in reader.file.folder.split("/") if "=" in folder)
    partition = {name: value.replace(HIVE_NULL, "") for name, _, value in folders if name not in reader.names}
    chosen = chosen_columns(settings)
    for role, name in chosen.items():
        if role != "title" and name != NONE and not find_column([*reader.names, *partition], name):
            reader.look_further(name)
    mapping = map_columns(reader.file.path, reader.first_rows, settings, reader.has_header, partition)
    settled = {*chosen, *mapping.columns, *(["event"] if mapping.value_kind == "marks" else [])}
    return RatingsFile(reader, mapping, partition, [role for role in LATE_ROLES if role not in settled])
