"""`content`: the nearest items by what the catalog says of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa

from recsys_spark.engine.tables import DriverTable
from recsys_spark.errors import DataError, SettingsError
from recsys_spark.pipelines.common import Inputs, loaded, publishing
from recsys_spark.pipelines.remembered import JobRequest
from recsys_spark.pipelines.runner import job
from recsys_spark.settings.jobs import ContentJob
from recsys_spark.settings.similarity import ContentSettings
from recsys_spark.similarity.content import find_content_neighbors
from recsys_spark.similarity.lists import NeighborLists
from recsys_spark.store.manifest import TERMS
from recsys_spark.store.publish import NewRun

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@job("content")
def run(spark: SparkSession, request: JobRequest[ContentJob]) -> None:
    with loaded(spark, request) as inputs, publishing(inputs, request) as new:
        write_content(new, required_content(inputs, request.settings), request.settings)


def content_neighbors(inputs: Inputs, settings: ContentSettings) -> NeighborLists | None:
    if inputs.catalog is None:
        return None
    return find_content_neighbors(
        inputs.exchange, inputs.catalog, inputs.items, settings, inputs.listable, inputs.ratings
    )


def required_content(inputs: Inputs, settings: ContentSettings) -> NeighborLists:
    if inputs.catalog is None:
        raise SettingsError("There is no catalog beside the ratings. Name one with --items.")
    lists = content_neighbors(inputs, settings)
    if lists is None:
        raise DataError(
            f"{inputs.catalog.origin['data']} has no text to compare. "
            f"Choose --fields from {', '.join(inputs.catalog.field_names)}."
        )
    return lists


def write_content(new: NewRun, lists: NeighborLists, settings: ContentSettings) -> None:
    about = settings.model_dump(mode="json", include=set(ContentSettings.model_fields))
    new.write(
        "content_neighbors",
        lists.table(),
        about=about | {"measure": "cosine" if settings.is_plain_cosine else "matching fields"},
    )
    terms = pa.table({"item_id": lists.ids, "terms": lists.terms})
    new.write(TERMS, DriverTable(lists.exchange, terms), ["content_neighbors"])
