"""DataFrames in, DataFrames out. These use the caller's session as it is, and run Spark jobs when called."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from recsys_spark.engine import scratch
from recsys_spark.engine.exchange import Exchange
from recsys_spark.engine.exchanges import new_exchange
from recsys_spark.engine.tables import DriverTable
from recsys_spark.errors import DataError, SettingsError
from recsys_spark.inputs.catalog import frame_catalog, read_catalog
from recsys_spark.inputs.items import items_table
from recsys_spark.inputs.ratings import frame_source, open_ratings
from recsys_spark.matrix.pack import pack
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.settings.input import InputSettings
from recsys_spark.settings.similarity import ContentSettings, NeighborSettings
from recsys_spark.similarity.content import find_content_neighbors
from recsys_spark.similarity.listable import listable_items
from recsys_spark.similarity.lists import NeighborLists
from recsys_spark.similarity.neighbors import find_neighbors, find_user_neighbors

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

# A frame from `read_ratings` carries its packed form, so that its rows need not cross the JVM to be used.
PACKED = "_recsys_spark_packed"
EXCHANGE = "_recsys_spark_exchange"

# Not freed with the frame's Python object: a frame that was derived from it may still need the rows.
_unreleased: set[Exchange] = set()


def read_ratings(spark: SparkSession, data: str | PathLike[str], **options: Any) -> DataFrame:
    """user_id, item_id, rating and timestamp (epoch seconds), validated and with duplicates resolved.

    `data` is what --data takes, and `options` are the other input options, such as `user_column`.
    """
    settings = InputSettings.parse({"data": str(data), **options})

    def read(exchange: Exchange) -> DataFrame:
        packed = pack(exchange, open_ratings(spark, settings))
        frame = packed.to_frame()
        setattr(frame, PACKED, packed)
        return frame

    return _result(spark, read)


def read_items(spark: SparkSession, items: str | PathLike[str], **options: Any) -> DataFrame:
    """A catalog's item_id, title, year and genres, and imdb_id where known."""

    def read(exchange: Exchange) -> DataFrame:
        catalog = read_catalog(spark, InputSettings.parse({"items": str(items), **options}))
        if catalog is None:
            raise DataError(f"{items} holds no catalog.")
        return DriverTable(exchange, catalog.table).to_frame()

    return _result(spark, read)


def item_neighbors(
    ratings: DataFrame, *, min_mean: float | None = None, exclude: Collection[object] = (), **options: Any
) -> DataFrame:
    """item_id, neighbor_id, rank, score, support.

    `options` are those of the `neighbors` job, such as `measure` and `top_k`. `exclude` holds item ids.
    """
    settings = NeighborSettings.parse(options)
    return _neighbors(
        ratings,
        lambda packed: find_neighbors(packed, settings, listable_items(packed.items, exclude, min_mean)),
    )


def user_neighbors(ratings: DataFrame, **options: Any) -> DataFrame:
    """user_id, neighbor_id, rank, score, support."""
    settings = NeighborSettings.parse(options)
    return _neighbors(ratings, lambda packed: find_user_neighbors(packed, settings))


def content_neighbors(items: DataFrame, *, exclude: Collection[object] = (), **options: Any) -> DataFrame:
    """item_id, neighbor_id, rank, score, support (the shared terms).

    `options` are `fields`, `tokens`, `term_weighting` and `top_k`.
    """
    settings, catalog = ContentSettings.parse(options), frame_catalog(items)
    table = items_table(catalog, None, None)

    def find(exchange: Exchange) -> DataFrame:
        lists = find_content_neighbors(
            exchange, catalog, table, settings, listable_items(table, exclude, None)
        )
        if lists is None:
            raise DataError(f"The items have no text to compare. Choose `fields` from {catalog.field_names}.")
        return lists.table().to_frame()

    return _result(items.sparkSession, find)


def release(*results: DataFrame) -> None:
    """Free the temporary files or cached blocks behind frames that these functions returned; by default, all.

    Write a result first if it is still needed: neither it nor a frame derived from it can be used afterwards.
    """
    if not all(EXCHANGE in vars(frame) for frame in results):
        raise SettingsError("`release` takes the very frames that recsys_spark returned, or no argument.")
    for exchange in _unreleased & ({vars(frame)[EXCHANGE] for frame in results} or _unreleased):
        _unreleased.remove(exchange)
        exchange.close()


def _result(spark: SparkSession, compute: Callable[[Exchange], DataFrame]) -> DataFrame:
    """Each result has an exchange of its own, so that it can be released alone."""
    exchange = new_exchange(spark)
    try:
        with scratch.scope():
            frame = compute(exchange)
    except BaseException:
        exchange.close()
        raise
    _unreleased.add(exchange)
    setattr(frame, EXCHANGE, exchange)
    return frame


def _neighbors(ratings: DataFrame, find: Callable[[PackedRatings], NeighborLists]) -> DataFrame:
    def compute(exchange: Exchange) -> DataFrame:
        if PACKED not in vars(ratings):
            packed = pack(exchange, frame_source(ratings), times=False)
            lists = find(packed).compute()
            packed.slices.release()
        elif vars(ratings)[EXCHANGE] in _unreleased:
            lists = find(replace(vars(ratings)[PACKED], exchange=exchange)).compute()
        else:
            raise SettingsError("These ratings have been released. Call read_ratings again.")
        return lists.table().to_frame()

    return _result(ratings.sparkSession, compute)
