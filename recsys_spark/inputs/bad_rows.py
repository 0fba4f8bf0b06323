"""The error for a malformed row, with its place in the file."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING

import pyarrow.compute as pc

from recsys_spark.errors import DataError
from recsys_spark.inputs.cells import as_text
from recsys_spark.inputs.formats.text import SHOWN_CHARACTERS
from recsys_spark.inputs.ratings_files import RatingsFile
from recsys_spark.inputs.validate import BadRow
from recsys_spark.wording import counted

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

MOST_FETCHED_BYTES = 2**28  # of a file that only Spark can open, to find a row in it


def too_many_bad_rows(
    spark: SparkSession | None, first: BadRow, files: Sequence[RatingsFile], allowed: int
) -> DataError:
    place, text = first.file, first.row
    for file in files:
        if file.mapping.name == first.file:
            with suppress(DataError):  # the row matters more than its number
                place, text = _find(spark, file, first)
    example = f"{place}: {first.reason}.\n    {text[:SHOWN_CHARACTERS]}\n"
    if allowed:
        return DataError(
            f"More than {counted(allowed, 'row is', 'rows are')} malformed. One is in {example}"
            "Fix them, or raise --max-bad-rows."
        )
    return DataError(f"{example}Fix the row, or pass --max-bad-rows N to set up to N such rows aside.")


def _find(spark: SparkSession | None, file: RatingsFile, bad: BadRow) -> tuple[str, str]:
    """The row's place and its text. Tasks do not know where their rows are, so the driver searches."""
    reader, place, text = copy(file.reader), bad.file, bad.row
    if reader.file.size <= MOST_FETCHED_BYTES:
        reader.file = reader.file.fetched(spark)
    n_before = 0
    for raw in replace(file, reader=reader).read() if bad.cells else ():
        matches = (pc.equal(as_text(raw.table[role]).fill_null(""), cell) for role, cell in bad.cells.items())
        if (row := pc.index(reduce(pc.and_, matches), True).as_py()) >= 0:
            place, text = f"{bad.file}, row {n_before + row + 1}", raw.shown([row])[0]
            break
        n_before += len(raw.table)
    line = reader.line_of(text)
    return f"{bad.file}, line {line}" if line else place, text
