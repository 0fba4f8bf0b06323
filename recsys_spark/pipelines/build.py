"""`build`: everything that `similar`, `recommend` and `serve` need."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recsys_spark.pipelines.common import Inputs, loaded, publishing
from recsys_spark.pipelines.content import required_content, write_content
from recsys_spark.pipelines.neighbors import rating_neighbors, write_neighbors
from recsys_spark.pipelines.recommender import write_recommender
from recsys_spark.settings.jobs import BuildJob
from recsys_spark.similarity.content import find_content_neighbors
from recsys_spark.similarity.hybrid import blend
from recsys_spark.store.publish import NewRun
from recsys_spark.store.runs import StoredRun

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def run(spark: SparkSession, settings: BuildJob) -> StoredRun:
    with loaded(spark, settings, keep_blocked=False) as inputs, publishing(inputs, settings, "build") as new:
        if inputs.ratings:
            _write_everything(new, inputs, settings)
        else:
            write_content(new, required_content(inputs, settings), settings)
    return new.published


def _write_everything(new: NewRun, inputs: Inputs, settings: BuildJob) -> None:
    exchange, catalog, items = inputs.exchange, inputs.catalog, inputs.items
    by_content = (
        find_content_neighbors(exchange, catalog, items, settings, inputs.listable) if catalog else None
    )
    by_ratings = rating_neighbors(inputs, settings).keep()
    write_neighbors(new, "neighbors", by_ratings, settings)
    if by_content:
        write_content(new, by_content, settings)
        hybrid = blend(items, by_ratings, by_content)
        about = {"measure": f"{settings.measure} and content"}
        new.write("hybrid_neighbors", hybrid.table(), ["neighbors", "content_neighbors"], about)
    write_recommender(new, inputs, settings, by_ratings, by_content)
