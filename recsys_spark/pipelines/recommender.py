"""Fitting a recommender to a job's inputs, and adding it to a run."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from recsys_spark.engine.tables import DriverTable
from recsys_spark.evaluation.fitting import Fitter
from recsys_spark.evaluation.tables import NeighborTables
from recsys_spark.model.recommenders import (
    HISTORIES,
    histories_schema,
    histories_table,
    recommender_table,
    table_name,
)
from recsys_spark.recommend.histories import Histories
from recsys_spark.recommend.recommender import Recommender
from recsys_spark.settings.recommend import DEFAULT_ALGORITHM
from recsys_spark.similarity.content import find_content_neighbors
from recsys_spark.similarity.neighbors import find_neighbors, find_user_neighbors

if TYPE_CHECKING:
    from recsys_spark.pipelines.common import Inputs
    from recsys_spark.settings.jobs import BuildJob
    from recsys_spark.similarity.lists import NeighborLists
    from recsys_spark.store.publish import NewRun


def write_recommender(
    run: NewRun,
    inputs: Inputs,
    settings: BuildJob,
    by_ratings: NeighborLists,
    by_content: NeighborLists | None,
) -> None:
    """Add everything that `recommend` needs."""
    algorithm = settings.algorithm or DEFAULT_ALGORITHM
    tables = neighbor_tables(inputs, settings)
    tables.find_by_ratings, tables.find_by_content = lambda: by_ratings, lambda: by_content
    store_recommender(
        run, inputs, algorithm, Fitter(inputs.packed, len(inputs.items)).fit(algorithm, settings, tables)
    )
    store_histories(run, inputs, algorithm)


def neighbor_tables(inputs: Inputs, settings: BuildJob) -> NeighborTables:
    def by_content() -> NeighborLists | None:
        if inputs.catalog is None:
            return None
        return find_content_neighbors(
            inputs.exchange, inputs.catalog, inputs.items, settings, inputs.listable
        )

    return NeighborTables(
        inputs.items["item_id"].combine_chunks(),
        cache(lambda: find_neighbors(inputs.packed, settings, inputs.listable).keep()),
        cache(by_content),
        lambda: find_user_neighbors(inputs.packed, settings),
    )


def store_recommender(run: NewRun, inputs: Inputs, algorithm: str, recommender: Recommender) -> None:
    table, about = recommender_table(recommender)
    # `build` writes the histories again, which retires the recommenders that were added since the last one.
    # item-knn is a copy of `neighbors`. The others outlive that table, so trying a measure breaks nothing.
    depends_on = [HISTORIES, "neighbors"] if algorithm == "item-knn" else [HISTORIES]
    run.write(
        table_name(algorithm),
        DriverTable(inputs.exchange, table),
        depends_on,
        about | {"algorithm": algorithm},
    )


def store_histories(run: NewRun, inputs: Inputs, default_algorithm: str) -> None:
    schema = histories_schema(inputs.packed.user_type)
    rows = inputs.packed.table(
        "Writing histories", lambda _, users: [histories_table(Histories.of(users))], schema
    )
    run.write(HISTORIES, rows, about={"algorithm": default_algorithm})
