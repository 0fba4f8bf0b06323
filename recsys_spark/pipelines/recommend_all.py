"""`recommend-all`: every user's list."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.tables import LazyTable
from recsys_spark.evaluation.fitting import Fitter
from recsys_spark.model.items import display_title
from recsys_spark.model.recommenders import HISTORIES, open_recommender, table_name
from recsys_spark.pipelines.common import Inputs, loaded, publishing
from recsys_spark.pipelines.recommender import neighbor_tables, store_histories, store_recommender
from recsys_spark.recommend import ragged
from recsys_spark.recommend.histories import Histories
from recsys_spark.recommend.lists import REASON_TEXTS, blocks, make_lists
from recsys_spark.recommend.recommender import Recommender
from recsys_spark.settings.base import Settings
from recsys_spark.settings.recommend import DEFAULT_ALGORITHM, RecommendSettings
from recsys_spark.settings.similarity import ContentSettings, NeighborSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from recsys_spark.matrix.slices import UserSlice
    from recsys_spark.settings.jobs import RecommendAllJob

log = logging.getLogger(__name__)


def run(spark: SparkSession, settings: RecommendAllJob) -> None:
    with loaded(spark, settings) as inputs, publishing(inputs, settings, "recommend-all") as new:
        model = inputs.model
        histories = model.manifest.tables.get(HISTORIES) if model else None
        algorithm = settings.algorithm or (histories.about["algorithm"] if histories else DEFAULT_ALGORITHM)
        refit = _gives(settings, RecommendSettings, NeighborSettings, ContentSettings) - {"algorithm"}
        if model and model.has(table_name(algorithm)) and not refit:
            recommender = open_recommender(model, algorithm)
        else:
            recommender = _fit(inputs, settings, algorithm)
            store_recommender(new, inputs, algorithm, recommender)
        if histories is None:
            store_histories(new, inputs, DEFAULT_ALGORITHM)
        log.info(
            "Listing %s items for each of %s users, by %s",
            settings.n,
            f"{inputs.packed.n_users:,}",
            algorithm,
        )
        about = {"algorithm": algorithm, "n": settings.n}
        new.write(
            "recommendations", list_table(inputs, recommender, settings.n), [table_name(algorithm)], about
        )


def list_table(inputs: Inputs, recommender: Recommender, n: int) -> LazyTable:
    item_ids, allowed = inputs.items["item_id"].combine_chunks(), inputs.listable
    counts = inputs.items["rating_count"].fill_null(0).to_numpy()
    titles = pa.array(map(display_title, inputs.items.select(["title", "year"]).to_pylist()), pa.string())
    ids = {"user_id": inputs.packed.user_type, "item_id": item_ids.type}
    schema = pa.schema(ids | {"rank": pa.int32(), "score": pa.float64(), "reason": pa.string()})

    def for_slice(_: int, users: UserSlice) -> Iterator[pa.Table]:
        for histories in blocks(Histories.of(users), n):
            lists = make_lists(recommender, histories, n, allowed, counts)
            because = titles.take(pa.array(lists.because_idx, mask=lists.because_idx < 0)).fill_null("")
            reasons = pc.binary_join_element_wise(pa.array(REASON_TEXTS).take(lists.reason), because, "")
            ranks = (ragged.places(lists.indptr) + 1).astype(np.int32)
            owners = histories.user_ids.take(ragged.owners(lists.indptr))
            yield pa.table(
                [owners, item_ids.take(lists.item_idx), ranks, lists.score, reasons], schema=schema
            )

    return inputs.packed.table("Recommending", for_slice, schema)


def _fit(inputs: Inputs, settings: RecommendAllJob, algorithm: str) -> Recommender:
    """From the model's own neighbor tables, unless the options ask for others."""
    model, tables = inputs.model, neighbor_tables(inputs, settings)
    columns = ["item_id", "neighbor_id", "rank", "score"]
    if model and model.has("neighbors") and not _gives(settings, NeighborSettings):
        tables.find_by_ratings = lambda: model.read("neighbors", columns)
    if model and model.has("content_neighbors") and not _gives(settings, ContentSettings):
        tables.find_by_content = lambda: model.read("content_neighbors", columns)
    return Fitter(inputs.packed, len(inputs.items)).fit(algorithm, settings, tables)


def _gives(settings: Settings, *groups: type[Settings]) -> set[str]:
    """The options of these groups that the user gave."""
    return settings.model_fields_set & {name for group in groups for name in group.model_fields}
