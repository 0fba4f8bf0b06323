"""`build`: everything that `similar`, `recommend` and `serve` need."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from recsys_spark.algorithms.neighbor_tables import NeighborTables
from recsys_spark.algorithms.recommender import algorithm_named
from recsys_spark.algorithms.training import TrainingData
from recsys_spark.algorithms.trends import COMMON_REPEATS, Trends
from recsys_spark.errors import DataError
from recsys_spark.inputs.id_lists import id_files
from recsys_spark.pipelines.common import Inputs, loaded, publishing
from recsys_spark.pipelines.content import required_content, write_content
from recsys_spark.pipelines.neighbors import write_neighbors
from recsys_spark.pipelines.recommend_all import write_recommendations
from recsys_spark.pipelines.recommender import neighbor_tables, store_recommender
from recsys_spark.pipelines.remembered import JobRequest
from recsys_spark.pipelines.runner import job
from recsys_spark.pipelines.stored_ratings import write_histories
from recsys_spark.settings.jobs import BuildJob, RecommendAllJob
from recsys_spark.settings.recommend import DEFAULT_ALGORITHM
from recsys_spark.settings.similarity import ContentSettings, NeighborSettings
from recsys_spark.similarity.lists import NeighborLists
from recsys_spark.similarity.neighbors import log_work
from recsys_spark.store.publish import NewRun
from recsys_spark.store.runs import StoredRun

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)


@job("build")
def run(spark: SparkSession, request: JobRequest[BuildJob]) -> StoredRun:
    settings = request.settings
    lists = _last_recommend_all(request)
    if lists and lists.only:
        _check_still_there(spark, lists.only)
    with loaded(spark, request) as inputs, publishing(inputs, request) as new:
        if inputs.ratings:
            log_work(inputs.packed, settings)
            tables = neighbor_tables(inputs, settings)
            write_neighbor_tables(new, inputs, settings, tables)
            _write_recommenders(new, inputs, settings, tables, lists)
            _mention_repeats(inputs.trends)
        else:
            write_content(new, required_content(inputs, settings), settings)
    return new.published


def write_neighbor_tables(new: NewRun, inputs: Inputs, settings: BuildJob, tables: NeighborTables) -> None:
    by_content, by_ratings = tables.find_by_content(), tables.find_by_ratings()
    assert isinstance(by_ratings, NeighborLists)
    write_neighbors(new, "neighbors", by_ratings, settings)
    if isinstance(by_content, NeighborLists):
        write_content(new, by_content, settings)
        hybrid = tables.hybrid(inputs.items, inputs.packed)
        about = {"measure": f"{settings.measure} and content"}
        new.write("hybrid_neighbors", hybrid.table(), ["neighbors", "content_neighbors"], about)


def _write_recommenders(
    new: NewRun, inputs: Inputs, settings: BuildJob, tables: NeighborTables, lists: RecommendAllJob | None
) -> None:
    """The build's own recommender, and the `recommendations` that `lists` asks for, with theirs."""
    data, own = TrainingData(inputs.packed, len(inputs.items)), settings.algorithm or DEFAULT_ALGORITHM
    listing = lists and (lists.algorithm or own)
    if listing != own:
        store_recommender(new, inputs, own, algorithm_named(own).fit(data, tables, settings))
    if lists and listing:
        of_tables = {*NeighborSettings.model_fields, *ContentSettings.model_fields}
        if lists.model_dump(include=of_tables) != settings.model_dump(include=of_tables):
            tables = neighbor_tables(inputs, lists)
        recommender = algorithm_named(listing).fit(data, tables, lists)
        store_recommender(new, inputs, listing, recommender)
        write_recommendations(new, inputs, listing, recommender, tables, lists)
    write_histories(new, inputs.packed, inputs.trends, own)


def _mention_repeats(trends: Trends) -> None:
    if trends.share_repeated >= COMMON_REPEATS:
        log.info(
            "Users came back to %.0f%% of their items. Lists leave out what a user has: "
            "--seen include ranks re-orders among the rest, and --seen only lists them alone.",
            100 * trends.share_repeated,
        )


def _check_still_there(spark: SparkSession, only: str) -> None:
    """Before the work, and not at its end."""
    try:
        id_files(spark, only, "--only")
    except DataError as error:
        raise DataError(
            f"{error} `build` repeats the last `recommend-all`: restore the file, or run that job without it."
        ) from None


def _last_recommend_all(request: JobRequest[BuildJob]) -> RecommendAllJob | None:
    """That job as it would run on this build, if the model has had `recommendations`."""
    given = request.options.get("recommend-all")
    if given is None and not (request.model and request.model.has("recommendations")):
        return None
    return RecommendAllJob.parse(request.settings.model_dump(exclude_unset=True) | (given or {}))
