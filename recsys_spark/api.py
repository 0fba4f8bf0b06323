"""DataFrames in, DataFrames out. These use the caller's session as it is, and run Spark jobs when called."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from recsys_spark.engine import scratch
from recsys_spark.engine.exchange import Exchange
from recsys_spark.engine.exchanges import close_kept, is_kept, kept_exchange, open_exchange
from recsys_spark.engine.tables import DriverTable
from recsys_spark.errors import DataError, SettingsError
from recsys_spark.inputs.catalog import frame_catalog, read_catalog
from recsys_spark.inputs.items import items_table
from recsys_spark.inputs.ratings import frame_source, open_ratings
from recsys_spark.matrix.pack import pack
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.settings.input import FRAME, InputSettings
from recsys_spark.settings.jobs import EvaluateJob
from recsys_spark.settings.output import OutputSettings
from recsys_spark.settings.runtime import RuntimeSettings
from recsys_spark.settings.similarity import ContentSettings, NeighborSettings
from recsys_spark.similarity.content import find_content_neighbors
from recsys_spark.similarity.listable import listable_items
from recsys_spark.similarity.lists import NeighborLists
from recsys_spark.similarity.neighbors import find_neighbors, find_user_neighbors

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame, SparkSession

# A frame from `read_ratings` carries its packed form, so that its rows need not cross the JVM to be used.
PACKED = "_recsys_spark_packed"
EXCHANGE = "_recsys_spark_exchange"  # each result has one of its own, so that it can be released alone


class ReadOptions(InputSettings, RuntimeSettings):
    pass


class NeighborOptions(NeighborSettings, ReadOptions):
    pass


class ContentOptions(ContentSettings, RuntimeSettings):
    pass


def read_ratings(spark: SparkSession, data: str | PathLike[str], **options: Any) -> DataFrame:
    """user_id, item_id, rating and timestamp (epoch seconds), validated and with duplicates resolved.

    `data` is what --data takes, and `options` are the other input options, such as `user_column`.
    """
    settings = ReadOptions.parse({"data": str(data), **options})

    def read(exchange: Exchange) -> DataFrame:
        packed = pack(exchange, open_ratings(spark, settings))
        frame = packed.to_frame()
        setattr(frame, PACKED, packed)
        return frame

    return _result(spark, settings, read)


def read_items(spark: SparkSession, items: str | PathLike[str], **options: Any) -> DataFrame:
    """A catalog's item_id, title, year and genres, and imdb_id where known."""
    settings = ReadOptions.parse({"items": str(items), **options})

    def read(exchange: Exchange) -> DataFrame:
        catalog = read_catalog(spark, settings)
        if catalog is None:
            raise DataError(f"{items} holds no catalog.")
        return DriverTable(exchange, catalog.table).to_frame()

    return _result(spark, settings, read)


def item_neighbors(
    ratings: DataFrame, *, min_mean: float | None = None, exclude: Collection[object] = (), **options: Any
) -> DataFrame:
    """item_id, neighbor_id, rank, score, support.

    `options` are those of the `neighbors` job, such as `measure`, `user_column` and `task_memory`.
    `exclude` holds item ids.
    """
    settings = NeighborOptions.parse(_for_a_frame(options, "items"))
    return _neighbors(
        ratings,
        settings,
        lambda packed: find_neighbors(packed, settings, listable_items(packed.items, exclude, min_mean)),
    )


def user_neighbors(ratings: DataFrame, **options: Any) -> DataFrame:
    """user_id, neighbor_id, rank, score, support."""
    settings = NeighborOptions.parse(_for_a_frame(options, "items"))
    return _neighbors(ratings, settings, lambda packed: find_user_neighbors(packed, settings))


def content_neighbors(items: DataFrame, *, exclude: Collection[object] = (), **options: Any) -> DataFrame:
    """item_id, neighbor_id, rank, score, support (the shared terms).

    `options` are `fields`, `tokens`, `term_weighting`, `top_k`, `task_memory` and `scratch`.
    """
    settings, catalog = ContentOptions.parse(options), frame_catalog(items)
    table = items_table(catalog, None, None)

    def find(exchange: Exchange) -> DataFrame:
        lists = find_content_neighbors(
            exchange, catalog, table, settings, listable_items(table, exclude, None)
        )
        if lists is None:
            raise DataError(f"The items have no text to compare. Choose `fields` from {catalog.field_names}.")
        return lists.table().to_frame()

    return _result(items.sparkSession, settings, find)


def evaluate(train: DataFrame, test: DataFrame | None = None, **options: Any) -> pd.DataFrame:
    """The figures of the `evaluate` job, a row for each task and algorithm. `options` are that job's.

    Without `test`, a part of `train` is held out. `frame.attrs` says how many users and ratings were scored.
    """
    from recsys_spark.pipelines import evaluate as job
    from recsys_spark.pipelines.common import load
    from recsys_spark.pipelines.remembered import make_request

    spark, frames = train.sparkSession, {"data": FRAME, "test": None if test is None else FRAME}
    settings = EvaluateJob.parse(_for_a_frame(options, *OutputSettings.model_fields) | frames)
    with scratch.scope(), open_exchange(spark, settings) as exchange:
        inputs = load(
            exchange, make_request(spark, "evaluate", settings, None), frame_source(train, settings)
        )
        held_out = None
        if test is not None:
            held_out = pack(exchange, frame_source(test, job.settings_for_test(inputs, settings)))
        results, about = job.compare(inputs, held_out, settings)
    figures = pa.Table.from_pylist(results, job.SCHEMA).to_pandas().dropna(axis="columns", how="all")
    figures.attrs = about
    return figures


def release(*results: object) -> None:
    """Free the temporary files or cached blocks behind returned frames and fitted models; by default, all.

    Write a result first if it is still needed: neither it nor a frame derived from it can be used afterwards.
    """
    if not all(EXCHANGE in vars(result) for result in results):
        raise SettingsError(
            "`release` takes the very frames or models that recsys_spark returned, or no argument."
        )
    close_kept({vars(result)[EXCHANGE] for result in results} or None)


def _for_a_frame(options: dict[str, Any], *refused: str) -> dict[str, Any]:
    if unknown := options.keys() & {"data", *refused}:
        raise SettingsError(f"{min(unknown)!r} is an option of the job, and not of this function.")
    return options


def _result(
    spark: SparkSession, settings: RuntimeSettings, compute: Callable[[Exchange], DataFrame]
) -> DataFrame:
    with kept_exchange(spark, settings) as exchange, scratch.scope():
        frame = compute(exchange)
    setattr(frame, EXCHANGE, exchange)
    return frame


def _neighbors(
    ratings: DataFrame, settings: NeighborOptions, find: Callable[[PackedRatings], NeighborLists]
) -> DataFrame:
    def compute(exchange: Exchange) -> DataFrame:
        if PACKED in vars(ratings) and not is_kept(vars(ratings)[EXCHANGE]):
            raise SettingsError("These ratings have been released. Call read_ratings again.")
        if PACKED in vars(ratings) and settings.model_fields_set.isdisjoint(InputSettings.model_fields):
            lists = find(replace(vars(ratings)[PACKED], exchange=exchange)).compute()
        else:
            source = frame_source(ratings, settings, as_given=not settings.rating_scale)
            packed = pack(exchange, source, times=False)
            lists = find(packed).compute()
            packed.slices.release()
        return lists.table().to_frame()

    return _result(ratings.sparkSession, settings, compute)
