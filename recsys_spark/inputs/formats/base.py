"""What a file format must provide. Ratings, catalogs and lists of ids are all read through it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from recsys_spark import registry
from recsys_spark.inputs.files import File

FIRST_ROWS = 200
FirstRows = Mapping[str, Sequence[str]]  # each column's first cells, as text


@dataclass(frozen=True)
class ReadOptions:
    known_names: Collection[str] = ()  # the `name_key` of the column names by which a header is recognized
    separator: str | None = None
    header: str = "auto"
    encoding: str | None = None
    every_row: bool = False  # whether to look for columns beyond the first rows, where rows can differ


@dataclass(frozen=True)
class FileSplit:
    """One of the equal shares into which a file is cut."""

    index: int = 0
    of: int = 1

    def bounds(self, length: int) -> tuple[int, int]:
        """This share of `length` bytes or row groups."""
        return length * self.index // self.of, length * (self.index + 1) // self.of


WHOLE_FILE = FileSplit()


@dataclass
class RowBatch:
    table: pa.Table  # cells as the file has them: typed, or text
    ragged: Sequence[tuple[str, str]] = ()  # rows that do not split into the columns: why, and their text
    row_text: Callable[[Sequence[int]], list[str]] | None = None  # rows of `table`, with all of their cells
    # Where rows can differ: the columns with one of these name keys that the file's first rows lack.
    late_columns: Callable[[Collection[str]], Iterable[str]] | None = None


class Reader(ABC):
    """One file. It is made on the driver, which reads only the file's start, and is pickled to tasks."""

    has_header = True
    max_splits = 1
    skipped_lines = 0  # above the table, such as a title
    names: tuple[str, ...]
    first_rows: FirstRows
    estimated_rows: int

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.file = file

    @abstractmethod
    def read(self, columns: Sequence[str], split: FileSplit = WHOLE_FILE) -> Iterator[RowBatch]:
        """Raises DataError if the file is broken. Bad cells are for the validator to report."""

    def look_further(self, name: str) -> None:  # noqa: B027
        """In a format whose rows can differ, add that column to `names` if any row has it."""

    def line_of(self, row_text: str) -> int | None:
        """The number of the line on which a row starts, in a format that has lines."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        """Tasks do not need the first rows, which add up over thousands of files."""
        return {**vars(self), "first_rows": {}}


def open_reader(file: File, options: ReadOptions) -> Reader:
    """A file whose suffix names no other format is delimited text, unless it starts as Parquet does."""
    name = file.format or "csv"
    if name == "csv" and file.starts_with(b"PAR1\x15"):
        name = "parquet"
    return reader_class(name)(file, options)


def reader_class(format_name: str) -> Any:
    return registry.load(registry.FORMATS[format_name][0])


def first_rows_of(rows: Sequence[Mapping[str, object]], names: Sequence[str]) -> FirstRows:
    """A column that the rows lack is given no cells."""
    return {
        name: ["" if row[name] is None else str(row[name]).strip() for row in rows if name in row]
        for name in names
    }
