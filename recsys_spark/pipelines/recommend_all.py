"""`recommend-all`: every user's list."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark import hints
from recsys_spark.algorithms.lists import ListRules, RankedLists, make_lists, user_batches
from recsys_spark.algorithms.neighbor_tables import NeighborSource, NeighborTables
from recsys_spark.algorithms.reasons import REASON_TEXTS, Reason, seen_text
from recsys_spark.algorithms.recommender import Recommender, algorithm_named
from recsys_spark.algorithms.training import TrainingData
from recsys_spark.engine.tables import LazyTable
from recsys_spark.errors import DataError, ModelError
from recsys_spark.inputs.catalog import read_catalog
from recsys_spark.lookup.items import display_title
from recsys_spark.lookup.recommenders import open_recommender, table_name
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import Histories
from recsys_spark.pipelines import exclusions
from recsys_spark.pipelines.common import Inputs, loaded, publishing, stored, uses_stored_input
from recsys_spark.pipelines.list_rules import list_rules, options_of
from recsys_spark.pipelines.recommender import neighbor_tables, store_recommender, with_stored_tables
from recsys_spark.pipelines.remembered import JobRequest
from recsys_spark.pipelines.runner import job
from recsys_spark.pipelines.stored_ratings import write_histories
from recsys_spark.settings.base import Settings
from recsys_spark.settings.lists import JobListSettings
from recsys_spark.settings.recommend import DEFAULT_ALGORITHM, RecommendSettings
from recsys_spark.settings.similarity import ContentSettings, NeighborSettings
from recsys_spark.store.manifest import HISTORIES
from recsys_spark.store.publish import NewRun
from recsys_spark.store.runs import StoredRun
from recsys_spark.wording import counted

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from recsys_spark.matrix.slices import UserSlice
    from recsys_spark.settings.jobs import RecommendAllJob

log = logging.getLogger(__name__)


@job("recommend-all")
def run(spark: SparkSession, request: JobRequest[RecommendAllJob]) -> None:
    build = request.model if uses_stored_input(request) else None
    with (stored if build and build.has(HISTORIES) else loaded)(spark, request) as inputs:
        if build and not inputs.model:
            raise _input_has_changed(build, "ratings")
        with publishing(inputs, request) as new:
            if _are_fresh(inputs, request):
                log.info("The build has just made these recommendations, so they stay.")
            else:
                _recommend(new, inputs, request)


def _recommend(new: NewRun, inputs: Inputs, request: JobRequest[RecommendAllJob]) -> None:
    model, given = inputs.model, request.given
    histories = model.manifest.tables.get(HISTORIES) if model else None
    algorithm = given.algorithm or (histories.about["algorithm"] if histories else DEFAULT_ALGORITHM)
    refit = _gives(given, RecommendSettings, NeighborSettings, ContentSettings) - {"algorithm"}
    tables = _tables(inputs, request)
    if model and model.has(table_name(algorithm)) and not refit:
        recommender = open_recommender(model, algorithm)
    else:
        data = TrainingData(inputs.packed, len(inputs.items))
        recommender = algorithm_named(algorithm).fit(data, tables, request.settings)
        store_recommender(new, inputs, algorithm, recommender)
    if histories is None:
        write_histories(new, inputs.packed, inputs.trends, DEFAULT_ALGORITHM)
    write_recommendations(new, inputs, algorithm, recommender, tables, given)


def write_recommendations(
    new: NewRun,
    inputs: Inputs,
    algorithm: str,
    recommender: Recommender,
    tables: NeighborTables,
    settings: RecommendAllJob,
) -> None:
    users = counted(inputs.packed.n_users, "user")
    log.info("Listing %s for each of %s, by %s", counted(settings.n, "item"), users, algorithm)
    rules = list_rules(inputs, options_of(settings, inputs), tables)
    if not rules.allowed.any():
        raise DataError("No item is left to recommend. Check --only, --exclude and --item-where.")
    about = {"algorithm": algorithm, "n": settings.n}
    about |= settings.model_dump(include=set(JobListSettings.model_fields), exclude_defaults=True)
    table = list_table(inputs, recommender, settings.n, rules)
    new.write("recommendations", table, [table_name(algorithm)], about)


def list_table(inputs: Inputs, recommender: Recommender, n: int, rules: ListRules) -> LazyTable:
    item_ids, scale = inputs.items["item_id"].combine_chunks(), recommender.weighting.scale
    titles = pa.array(map(display_title, inputs.items.select(["title", "year"]).to_pylist()), pa.string())
    ids = {"user_id": inputs.packed.user_type, "item_id": item_ids.type}
    schema = pa.schema(ids | {"rank": pa.int32(), "score": pa.float64(), "reason": pa.string()})

    def reasons_of(lists: RankedLists) -> pa.Array:
        because = titles.take(pa.array(lists.because_idx, mask=lists.because_idx < 0))
        amounts = pa.array(lists.amount, mask=lists.reason != Reason.SEEN).dictionary_encode()
        texts = [
            seen_text(amount, scale, rules.trends.are_orders) for amount in amounts.dictionary.to_pylist()
        ]
        parts = (
            pa.array(REASON_TEXTS).take(lists.reason),
            because,
            pa.array(texts, pa.string()).take(amounts.indices),
        )
        return pc.binary_join_element_wise(*parts, "", null_handling="replace")

    def for_slice(_: int, users: UserSlice) -> Iterator[pa.Table]:
        for histories in user_batches(Histories.of(users), n):
            lists = make_lists(recommender, histories, n, rules)
            ranks = (ragged.position_in_row(lists.indptr) + 1).astype(np.int32)
            owners = histories.user_ids.take(ragged.row_of(lists.indptr))
            columns = [owners, item_ids.take(lists.item_idx), ranks, lists.score, reasons_of(lists)]
            yield pa.table(columns, schema=schema)

    return inputs.packed.table("Recommending", for_slice, schema)


def _are_fresh(inputs: Inputs, request: JobRequest[RecommendAllJob]) -> bool:
    """Whether the last run was a build that repeated this very job, as in a schedule that runs both."""
    last = inputs.model.manifest if inputs.model else None
    return bool(
        last
        and last.job == "build"
        and not request.given.only  # the file may have changed since
        and "recommendations" in last.tables
        and (last.options or {}).get("recommend-all") == request.options["recommend-all"]
        and last.exclusions == exclusions.for_manifest(inputs.rules)
    )


def _tables(inputs: Inputs, request: JobRequest[RecommendAllJob]) -> NeighborTables:
    """The model's own neighbor tables, unless the options ask for others."""
    model, tables = inputs.model, neighbor_tables(inputs, request.settings)
    if model is None:
        return tables
    if inputs.origin["catalog"] and not inputs.catalog:
        tables.find_by_content = lambda: _by_catalog(inputs, request.settings, model)
    groups: dict[str, type[Settings]] = {"neighbors": NeighborSettings, "content_neighbors": ContentSettings}
    return with_stored_tables(
        tables, model, (name for name, group in groups.items() if not _gives(request.given, group))
    )


def _by_catalog(inputs: Inputs, settings: RecommendAllJob, model: StoredRun) -> NeighborSource | None:
    """A model stores only some of a catalog's fields, so new content neighbors need the catalog itself."""
    catalog = read_catalog(inputs.exchange.spark, settings)
    if catalog is None or not model.manifest.made_from(inputs.origin | {"catalog": catalog.origin}):
        raise _input_has_changed(model, "whole catalog")
    return neighbor_tables(replace(inputs, catalog=catalog), settings).find_by_content()


def _input_has_changed(model: StoredRun, needed: str) -> ModelError:
    return ModelError(
        f"The input has changed since build {model.manifest.build}, which did not store the {needed}. "
        f"Run `{hints.command('build', out=model.folder.uri)}` first. The model is as it was."
    )


def _gives(settings: Settings, *groups: type[Settings]) -> set[str]:
    """The options of these groups that the user gave."""
    return settings.model_fields_set & {name for group in groups for name in group.model_fields}
