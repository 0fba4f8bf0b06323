"""The files beside a MovieLens catalog: IMDb links, users' tags and the tag genome."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.errors import DataError
from recsys_spark.inputs import locate
from recsys_spark.inputs.catalog_columns import as_lists, imdb_digits, tidy
from recsys_spark.inputs.catalog_files import read_tables
from recsys_spark.inputs.cells import numbers, one_array, text_ids
from recsys_spark.inputs.columns import find_column
from recsys_spark.inputs.files import File

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# The genome scores every film on all of its 1,128 tags. Above this, a tag describes the film.
RELEVANT = 0.5
COLUMNS = {
    "links": ("movieid", "imdbid"),
    "tags": ("movieid", "tag"),
    "genome-scores": ("movieid", "tagid", "relevance"),
    "genome-tags": ("tagid", "tag"),
}
_TAG_LINE = re.compile(r"^\d+::(\d+)::(.*)::\d+\r?$", re.MULTILINE)  # a tag may itself hold colons

Extras = dict[str, list[File]]
ReadColumns = Callable[[str], Iterator[list[pa.Array]]]


def find(nearby: Sequence[File]) -> Extras:
    return {stem: files for stem in COLUMNS if (files := locate.named(nearby, [stem]))}


def read(
    spark: SparkSession | None, found: Extras, encoding: str | None, stem: str
) -> Iterator[list[pa.Array]]:
    """That table's `COLUMNS`, a block of rows at a time."""
    for file in found[stem]:
        if file.name == "tags.dat":
            pairs = _TAG_LINE.findall(file.fetched(spark).text(encoding))
            yield [pa.array([pair[i] for pair in pairs], pa.string()) for i in range(2)]
            continue
        for table in read_tables(spark, file, COLUMNS[stem], encoding):
            names = [find_column(table.column_names, name) for name in COLUMNS[stem]]
            if None in names:
                raise DataError(
                    f"{file.path} should have the columns {', '.join(COLUMNS[stem])}. Fix or move it."
                )
            yield [one_array(table[name]) for name in names]


def imdb_ids(read: ReadColumns, ids: pa.Array) -> pa.Array:
    movies, links = _whole(read("links"))
    return imdb_digits(links).take(pc.index_in(text_ids(ids), movies))


def fields(read: ReadColumns, found: Extras, ids: pa.Array) -> dict[str, Callable[[], pa.Array]]:
    """The fields that the files add. They can be large, so each is read only when asked for."""
    available = {"tags": partial(_tags, read, ids)} if "tags" in found else {}
    if "genome-scores" in found and "genome-tags" in found:
        available["genome"] = partial(_genome, read, ids)
    return dict(available)


def _tags(read: ReadColumns, ids: pa.Array) -> pa.Array:
    """A tag appears once for each user who gave it."""
    movies, tags = _whole(read("tags"))
    return as_lists(pc.utf8_lower(tidy(tags)), pc.index_in(movies, text_ids(ids)), len(ids))


def _genome(read: ReadColumns, ids: pa.Array) -> pa.Array:
    def relevant() -> Iterator[list[pa.Array]]:
        for movies, tag_ids, relevance in read("genome-scores"):
            keep = pc.greater(numbers(relevance), RELEVANT)
            yield [movies.filter(keep), tag_ids.filter(keep)]

    movies, tag_ids = _whole(relevant())
    known_ids, names = _whole(read("genome-tags"))
    return as_lists(names.take(pc.index_in(tag_ids, known_ids)), pc.index_in(movies, text_ids(ids)), len(ids))


def _whole(blocks: Iterator[list[pa.Array]]) -> tuple[pa.Array, pa.Array]:
    """Two columns in one piece each, as trimmed text."""
    pairs = [[text_ids(column) for column in block] for block in blocks]
    first, second = (one_array(pa.chunked_array([pair[i] for pair in pairs], pa.string())) for i in range(2))
    return first, second
