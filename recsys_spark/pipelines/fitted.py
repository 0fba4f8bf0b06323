"""A recommender that stays in the session, with its ratings on the executors, until it is published."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from recsys_spark.algorithms.lists import ListRules
from recsys_spark.algorithms.neighbor_tables import NeighborTables
from recsys_spark.algorithms.rating_prediction import Baseline
from recsys_spark.algorithms.recommender import Recommender, algorithm_named
from recsys_spark.algorithms.training import TrainingData
from recsys_spark.engine.exchange import Exchange
from recsys_spark.engine.tables import LazyTable
from recsys_spark.errors import ModelError
from recsys_spark.lookup.neighbors import stored_neighbor_tables
from recsys_spark.lookup.options import NO_OPTIONS, ListOptions
from recsys_spark.lookup.recommenders import open_recommender, stored_algorithms
from recsys_spark.pipelines import exclusions, migration
from recsys_spark.pipelines.build import write_neighbor_tables
from recsys_spark.pipelines.common import Inputs, load_stored, publishing
from recsys_spark.pipelines.list_rules import list_rules
from recsys_spark.pipelines.recommender import neighbor_tables, store_recommender, with_stored_tables
from recsys_spark.pipelines.remembered import JobRequest, make_request
from recsys_spark.pipelines.runner import job
from recsys_spark.pipelines.stored_ratings import write_histories
from recsys_spark.settings.input import FRAME
from recsys_spark.settings.jobs import BuildJob, RecommendAllJob
from recsys_spark.settings.recommend import DEFAULT_ALGORITHM
from recsys_spark.similarity.lists import NeighborLists
from recsys_spark.store.publish import NewRun
from recsys_spark.store.runs import StoredRun
from recsys_spark.store.scan import scan_table

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@dataclass(frozen=True)
class FittedModel:
    """Its neighbor tables are computed when they are first needed."""

    inputs: Inputs
    settings: BuildJob
    recommender: Recommender
    tables: NeighborTables

    @staticmethod
    def fit(inputs: Inputs, settings: BuildJob) -> FittedModel:
        tables, data = neighbor_tables(inputs, settings), TrainingData(inputs.packed, len(inputs.items))
        recommender = algorithm_named(settings.algorithm or DEFAULT_ALGORITHM).fit(data, tables, settings)
        return FittedModel(inputs, settings, recommender, tables)

    def rules(self, options: ListOptions = NO_OPTIONS) -> ListRules:
        return list_rules(self.inputs, options, self.tables)

    @cached_property
    def baseline(self) -> Baseline:
        packed = self.inputs.packed
        return Baseline.fit(packed.marks(), len(self.inputs.items), packed.scale)

    def similar_items(self) -> LazyTable:
        """The table that `similar` would show."""
        lists = self.tables.find_by_ratings()
        if self.tables.by_content is not None:
            lists = self.tables.hybrid(self.inputs.items, self.inputs.packed)
        assert isinstance(lists, NeighborLists)
        return lists.table()

    def publish(self, out: str) -> None:
        """As a new build in that folder."""

        @job("build")
        def run(_: SparkSession, request: JobRequest[BuildJob]) -> None:
            with publishing(replace(self.inputs, model=None), self._with_options(request)) as new:
                self._write_tables(new)

        given = self.settings.model_dump(exclude_unset=True)
        where = {"data": FRAME, "out": out, "fresh": True, "accept_changes": True}
        run(self.inputs.exchange.spark, BuildJob.parse(given | where))

    def _with_options(self, request: JobRequest[BuildJob]) -> JobRequest[BuildJob]:
        return request

    def _write_tables(self, new: NewRun) -> None:
        algorithm = self.settings.algorithm or DEFAULT_ALGORITHM
        write_neighbor_tables(new, self.inputs, self.settings, self.tables)
        store_recommender(new, self.inputs, algorithm, self.recommender)
        write_histories(new, self.inputs.packed, self.inputs.trends, algorithm)


@dataclass(frozen=True)
class OpenedModel(FittedModel):
    """One that was published. Its neighbor tables are read from its folder when they are first needed."""

    run: StoredRun

    @staticmethod
    def open(exchange: Exchange, run: StoredRun) -> OpenedModel:
        run.check()
        if not (algorithms := list(stored_algorithms(run))):
            raise ModelError(f"{run.folder.uri} has no recommender. `build` makes one from ratings.")
        inputs = load_stored(
            exchange, make_request(exchange.spark, "recommend-all", RecommendAllJob.parse({}), run)
        )
        settings = BuildJob.parse({})
        tables = with_stored_tables(neighbor_tables(inputs, settings), run, ["neighbors"])
        return OpenedModel(inputs, settings, open_recommender(run, algorithms[0]), tables, run)

    def similar_items(self) -> LazyTable:
        names = stored_neighbor_tables(self.run).values()
        return self._stored(next(iter(names))) if names else super().similar_items()

    def _with_options(self, request: JobRequest[BuildJob]) -> JobRequest[BuildJob]:
        return replace(request, options=migration.options_of(self.run))

    def _write_tables(self, new: NewRun) -> None:
        for name, table in self.run.manifest.tables.items():
            if name not in ("items", exclusions.EXCLUDED):  # `publishing` has written those
                new.write(name, self._stored(name), table.depends_on, table.about, table.computed_in)

    def _stored(self, name: str) -> LazyTable:
        exchange = self.inputs.exchange
        return LazyTable(
            exchange,
            f"Reading {name}",
            self.run.schema(name),
            scan_table(exchange.spark, self.run, name),
            lambda _, batches: (pa.Table.from_batches([batch]) for _, batch in batches),
        )
