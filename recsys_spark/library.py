"""DataFrames in, DataFrames out. These use the caller's session as it is, and run Spark jobs when called."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any

from recsys_spark.data.catalog import frame_catalog, items_table, read_catalog
from recsys_spark.data.ratings import frame_source, open_ratings
from recsys_spark.engine.exchanges import new_exchange
from recsys_spark.engine.tables import DriverTable
from recsys_spark.errors import DataError
from recsys_spark.matrix.pack import pack
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.settings.input import InputSettings
from recsys_spark.settings.similarity import ContentSettings, NeighborSettings
from recsys_spark.similarity.content import find_content_neighbors
from recsys_spark.similarity.listable import listable_items
from recsys_spark.similarity.neighbors import find_neighbors, find_user_neighbors

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

# A frame from `read_ratings` carries its packed form, so that its rows need not cross the JVM to be used.
PACKED = "_recsys_spark_packed"


def read_ratings(spark: SparkSession, data: str | PathLike[str], **options: Any) -> DataFrame:
    """user_id, item_id, rating and timestamp (epoch seconds), validated and with duplicates resolved.

    `data` is what --data takes, and `options` are the other input options, such as `user_column`.
    """
    source = open_ratings(spark, InputSettings.parse({"data": str(data), **options}))
    packed = pack(new_exchange(spark), source)
    frame = packed.to_frame()
    setattr(frame, PACKED, packed)
    return frame


def read_items(spark: SparkSession, items: str | PathLike[str], **options: Any) -> DataFrame:
    """A catalog's item_id, title, year and genres, and imdb_id where known."""
    catalog = read_catalog(spark, InputSettings.parse({"items": str(items), **options}))
    if catalog is None:
        raise DataError(f"{items} holds no catalog.")
    return DriverTable(new_exchange(spark), catalog.table).to_frame()


def item_neighbors(
    ratings: DataFrame, *, min_mean: float | None = None, exclude: Collection[object] = (), **options: Any
) -> DataFrame:
    """item_id, neighbor_id, rank, score, support.

    `options` are those of the `neighbors` job, such as `measure` and `top_k`. `exclude` holds item ids.
    """
    settings = NeighborSettings.parse(options)
    with _packed(ratings) as packed:
        lists = find_neighbors(packed, settings, listable_items(packed.items, exclude, min_mean)).compute()
    return lists.table().to_frame()


def user_neighbors(ratings: DataFrame, **options: Any) -> DataFrame:
    """user_id, neighbor_id, rank, score, support."""
    settings = NeighborSettings.parse(options)
    with _packed(ratings) as packed:
        return find_user_neighbors(packed, settings).table().to_frame()


def content_neighbors(items: DataFrame, *, exclude: Collection[object] = (), **options: Any) -> DataFrame:
    """item_id, neighbor_id, rank, score, support (the shared terms).

    `options` are `fields`, `tokens`, `term_weighting` and `top_k`.
    """
    settings, catalog = ContentSettings.parse(options), frame_catalog(items)
    table = items_table(catalog, None, None)
    listable = listable_items(table, exclude, None)
    lists = find_content_neighbors(new_exchange(items.sparkSession), catalog, table, settings, listable)
    if lists is None:
        raise DataError(f"The items have no text to compare. Choose `fields` from {catalog.field_names}.")
    return lists.table().to_frame()


@contextmanager
def _packed(ratings: DataFrame) -> Iterator[PackedRatings]:
    if PACKED in vars(ratings):
        yield vars(ratings)[PACKED]
        return
    packed = pack(new_exchange(ratings.sparkSession), frame_source(ratings), times=False)
    try:
        yield packed
    finally:
        packed.slices.release()
