"""What every job does first and last: load the input, and publish `items` with its tables."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from recsys_spark.algorithms.trends import Trends
from recsys_spark.engine.exchange import Exchange
from recsys_spark.engine.exchanges import open_exchange
from recsys_spark.engine.tables import DriverTable
from recsys_spark.errors import SettingsError
from recsys_spark.inputs.catalog import Catalog, read_catalog
from recsys_spark.inputs.items import items_table
from recsys_spark.inputs.ratings import RatingSource, open_ratings
from recsys_spark.lookup.recommenders import open_trends
from recsys_spark.matrix.pack import DUPLICATES, pack
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.pipelines import exclusions
from recsys_spark.pipelines.remembered import JobRequest
from recsys_spark.pipelines.stored_ratings import read_histories
from recsys_spark.settings.input import InputSettings
from recsys_spark.settings.jobs import Job
from recsys_spark.similarity.listable import listable_items
from recsys_spark.store.manifest import HISTORIES
from recsys_spark.store.publish import NewRun, RunSource, new_run
from recsys_spark.store.runs import StoredRun
from recsys_spark.wording import counted

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

EXPLAINED = {
    "no user": "no user in the cell, or a word such as null or guest (--user-column)",
    "no item": "no item in the cell, or a word such as null (--item-column)",
    "left out by --where": "by --where",
    "malformed": "malformed, and kept in the table `rejected` (--max-bad-rows)",
}


@dataclass(frozen=True)
class Inputs:
    exchange: Exchange
    ratings: PackedRatings | None
    catalog: Catalog | None  # also None when the ratings come from the model
    items: pa.Table  # a row's position is its item_idx
    origin: dict[str, Any]
    model: StoredRun | None  # the model in --out, if it was made from this very input
    rules: exclusions.Exclusions
    unblocked: np.ndarray  # by the rules, which hold for the whole model
    listable: np.ndarray  # in this job's own tables
    source: RatingSource | None = None  # None when the ratings come from the model

    @property
    def packed(self) -> PackedRatings:
        if self.ratings is None:
            raise SettingsError("This job needs ratings as well as a catalog. Name them with --data.")
        return self.ratings

    @cached_property
    def trends(self) -> Trends:
        if self.model and self.source is None:
            return open_trends(self.model, self.items["rating_count"].to_numpy())
        return Trends.of(self.packed, len(self.items))


@contextmanager
def loaded(spark: SparkSession, request: JobRequest[Job]) -> Iterator[Inputs]:
    """The input as it is now."""
    request.log_remembered(with_input=True)
    settings = request.settings
    source = open_ratings(spark, settings) if settings.data else None
    with open_exchange(spark, settings) as exchange:
        yield load(exchange, request, source)


def load(exchange: Exchange, request: JobRequest[Job], source: RatingSource | None) -> Inputs:
    catalog = read_catalog(exchange.spark, request.settings)
    rules = exclusions.rules_for(exchange.spark, request, read_files_again=True)
    packed, ratings_origin = None, None
    if source:
        fits = request.job not in ("neighbors", "content")
        packed = pack(exchange, source, times=fits, needs_scale=fits and request.job != "report")
        ratings_origin = source.origin | {"checksum": f"{packed.checksum:016x}"}
        _log_input(packed, ratings_origin)
    origin = {"ratings": ratings_origin, "catalog": catalog.origin if catalog else None}
    model = request.model if request.model and request.model.manifest.made_from(origin) else None
    items = items_table(catalog, packed.items if packed else None, packed.titles if packed else None)
    rules = exclusions.with_conditions_run(exchange, rules, items, catalog)
    unblocked = exclusions.unblocked(rules, items)
    listable = unblocked & listable_items(items, (), request.settings.min_mean)
    return Inputs(exchange, packed, catalog, items, origin, model, rules, unblocked, listable, source)


def uses_stored_input(request: JobRequest[Job]) -> bool:
    """Whether there is a model, and the options name no input of their own."""
    given = request.given
    return bool(
        request.model and not given.fresh and given.model_fields_set.isdisjoint(InputSettings.model_fields)
    )


@contextmanager
def stored(spark: SparkSession, request: JobRequest[Job]) -> Iterator[Inputs]:
    """The ratings and items that the model holds, whatever has happened to its input since."""
    assert request.model is not None
    log.info("Using the ratings that build %d stored. `build` reads today's.", request.model.manifest.build)
    request.log_remembered(with_input=False)
    with open_exchange(spark, request.settings) as exchange:
        yield load_stored(exchange, request)


def load_stored(exchange: Exchange, request: JobRequest[Job]) -> Inputs:
    model = request.model
    assert model is not None and model.has(HISTORIES)
    rules = exclusions.rules_for(exchange.spark, request, read_files_again=False)
    items, origin = model.read("items").drop_columns("listable"), model.manifest.origin
    packed = read_histories(exchange, model, items)
    _log_input(packed, origin["ratings"])
    if condition := request.given.item_where:  # on today's catalog, whose stock may have changed
        catalog = read_catalog(exchange.spark, request.settings) if origin["catalog"] else None
        rules = exclusions.with_conditions_run(exchange, rules, items, catalog, only=condition)
    unblocked = exclusions.unblocked(rules, items)
    return Inputs(exchange, packed, None, items, origin, model, rules, unblocked, unblocked)


@contextmanager
def publishing(inputs: Inputs, request: JobRequest[Job]) -> Iterator[NewRun]:
    exchange = inputs.exchange
    source = RunSource(inputs.origin, request.model, request.options, exclusions.for_manifest(inputs.rules))
    with new_run(exchange.spark, request.settings, request.job, source) as run:
        run.figures.update(n_items=len(inputs.items), item_id_type=str(inputs.items["item_id"].type))
        run.figures.update(n_blocked=int(np.count_nonzero(~inputs.unblocked)))
        if packed := inputs.ratings:
            run.figures.update(n_ratings=packed.n_ratings, n_users=packed.n_users, dropped=packed.dropped)
            run.figures.update(user_id_type=str(packed.user_type), scale=asdict(packed.scale))
        rejected = [
            *(packed.rejected if packed else ()),
            *(inputs.catalog.rejected if inputs.catalog else ()),
        ]
        if rejected:
            run.write("rejected", DriverTable(exchange, pa.Table.from_pylist(rejected)))
        run.write(
            "items", DriverTable(exchange, inputs.items.append_column("listable", pa.array(inputs.unblocked)))
        )
        exclusions.write_ids(run, exchange, inputs.rules)
        yield run
        if inputs.model and inputs.model.manifest.exclusions != source.exclusions:
            exclusions.filter_kept_lists(run, exchange, inputs.model, inputs.unblocked)


def _log_input(packed: PackedRatings, origin: Any) -> None:
    kind = "simulated rating" if origin["simulated"] else "rating"
    items, users = counted(len(packed.items), "item"), counted(packed.n_users, "user")
    log.info("%s of %s by %s", counted(packed.n_ratings, kind), items, users)
    for reason, count in packed.dropped.items():
        if reason != DUPLICATES:  # `pack` has said what became of those
            log.info("Rows left out, %s: %s", EXPLAINED.get(reason, reason), f"{count:,}")
