"""Fitting a recommender to a job's inputs, and adding it to a run."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from recsys_spark.algorithms.neighbor_tables import NeighborTables
from recsys_spark.algorithms.recommender import Recommender
from recsys_spark.engine.tables import DriverTable
from recsys_spark.lookup.recommenders import recommender_table, table_name
from recsys_spark.pipelines.content import content_neighbors
from recsys_spark.similarity.neighbors import find_neighbors, find_user_neighbors
from recsys_spark.store.manifest import HISTORIES

if TYPE_CHECKING:
    from recsys_spark.pipelines.common import Inputs
    from recsys_spark.settings.jobs import BuildJob
    from recsys_spark.store.publish import NewRun
    from recsys_spark.store.runs import StoredRun


def neighbor_tables(inputs: Inputs, settings: BuildJob) -> NeighborTables:
    return NeighborTables(
        inputs.items["item_id"].combine_chunks(),
        cache(lambda: find_neighbors(inputs.packed, settings, inputs.listable).keep()),
        cache(lambda: content_neighbors(inputs, settings)),
        lambda: find_user_neighbors(inputs.packed, settings),
    )


def with_stored_tables(tables: NeighborTables, model: StoredRun, names: Iterable[str]) -> NeighborTables:
    """Read those of `neighbors` and `content_neighbors` from the model, where it has them."""
    for name in filter(model.has, names):
        read = partial(model.read, name, ["item_id", "neighbor_id", "rank", "score"])
        tables = replace(tables, **{"find_by_ratings" if name == "neighbors" else "find_by_content": read})
    return tables


def store_recommender(run: NewRun, inputs: Inputs, algorithm: str, recommender: Recommender) -> None:
    table, about = recommender_table(recommender)
    # `build` writes the histories again, and so drops the recommenders that were added since the last one.
    # Most outlast a new `neighbors` table, so that trying a measure does not break `recommend`.
    depends_on = [HISTORIES, "neighbors"] if recommender.copies_the_neighbor_table else [HISTORIES]
    run.write(
        table_name(algorithm),
        DriverTable(inputs.exchange, table),
        depends_on,
        about | {"algorithm": algorithm},
    )
