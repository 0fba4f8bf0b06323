"""`neighbors`: the nearest items, or users, by ratings."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from recsys_spark.errors import SettingsError
from recsys_spark.pipelines.common import loaded, publishing
from recsys_spark.pipelines.remembered import JobRequest
from recsys_spark.pipelines.runner import job
from recsys_spark.settings.jobs import NeighborsJob
from recsys_spark.settings.similarity import NeighborSettings
from recsys_spark.similarity.lists import NeighborLists
from recsys_spark.similarity.neighbors import find_neighbors, find_user_neighbors, log_work
from recsys_spark.store.publish import NewRun

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)


@job("neighbors")
def run(spark: SparkSession, request: JobRequest[NeighborsJob]) -> None:
    settings = request.settings
    if settings.of == "users" and (settings.exclude or settings.min_mean is not None):
        raise SettingsError("--exclude and --min-mean block items, so they do not go with --of users.")
    with loaded(spark, request) as inputs, publishing(inputs, request) as new:
        if settings.of == "users":
            write_neighbors(new, "user_neighbors", find_user_neighbors(inputs.packed, settings), settings)
        else:
            log_work(inputs.packed, settings)
            lists = find_neighbors(inputs.packed, settings, inputs.listable)
            write_neighbors(new, "neighbors", lists, settings)


def write_neighbors(new: NewRun, table: str, lists: NeighborLists, settings: NeighborSettings) -> None:
    if not new.write(
        table, lists.table(), about=settings.model_dump(include=set(NeighborSettings.model_fields))
    ):
        log.warning(
            "No neighbors were found: no pair scores above 0 with --min-ratings %d and --min-support %d.",
            settings.min_ratings,
            settings.min_support,
        )
