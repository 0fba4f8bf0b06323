"""What every job does first and last: load the input, and publish `items` with its tables."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.data.catalog import Catalog, items_table, read_catalog, read_ids
from recsys_spark.data.ratings import open_ratings
from recsys_spark.engine.exchange import Exchange
from recsys_spark.engine.exchanges import open_exchange
from recsys_spark.engine.tables import DriverTable
from recsys_spark.errors import SettingsError
from recsys_spark.matrix.pack import pack
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.pipelines.default_input import with_default_input
from recsys_spark.settings.jobs import ContentJob, Job, NeighborsJob
from recsys_spark.similarity.listable import listable_items
from recsys_spark.store.publish import NewRun, new_run
from recsys_spark.store.runs import StoredRun, current_run

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    exchange: Exchange
    ratings: PackedRatings | None
    catalog: Catalog | None
    items: pa.Table  # a row's position is its item_idx
    listable: np.ndarray
    origin: dict[str, Any]
    model: StoredRun | None  # the model in --out, if it was made from this very input

    @property
    def packed(self) -> PackedRatings:
        if self.ratings is None:
            raise SettingsError("This job needs ratings as well as a catalog. Name them with --data.")
        return self.ratings


@contextmanager
def loaded(spark: SparkSession, given: Job, keep_blocked: bool = True) -> Iterator[Inputs]:
    """With `keep_blocked`, items that the model blocks stay blocked unless the options name others."""
    previous = current_run(given.out, spark)
    settings = with_default_input(spark, given, previous)
    source = open_ratings(spark, settings) if settings.data else None
    catalog = read_catalog(spark, settings)
    excluded = read_ids(spark, settings.exclude) if settings.exclude else []

    with open_exchange(spark, settings) as exchange:
        packed, ratings_origin = None, None
        if source:
            packed = pack(exchange, source, times=not isinstance(given, NeighborsJob | ContentJob))
            ratings_origin = source.origin_given(packed.checksum)
            _say_what_was_read(packed, ratings_origin)
        origin = {"ratings": ratings_origin, "catalog": catalog.origin if catalog else None}
        model = previous if previous and previous.manifest.made_from(origin) else None
        items = items_table(catalog, packed.items if packed else None, packed.titles if packed else None)
        listable = listable_items(items, excluded, settings.min_mean)
        if keep_blocked and model and settings.exclude is None and settings.min_mean is None:
            listable = _listable_in(model, items)
        yield Inputs(exchange, packed, catalog, items, listable, origin, model)


@contextmanager
def publishing(inputs: Inputs, settings: Job, job: str) -> Iterator[NewRun]:
    with new_run(inputs.exchange.spark, settings, job, inputs.origin) as run:
        run.figures.update(n_items=len(inputs.items), item_id_type=str(inputs.items["item_id"].type))
        if packed := inputs.ratings:
            run.figures.update(n_ratings=packed.n_ratings, n_users=packed.n_users, dropped=packed.dropped)
            run.figures.update(user_id_type=str(packed.user_type))
            if packed.rejected is not None:
                run.write("rejected", DriverTable(inputs.exchange, packed.rejected))
        listable = inputs.listable
        if isinstance(settings, NeighborsJob | ContentJob) and inputs.model and inputs.model.has("histories"):
            # The recommender is kept, and this column is what tells it which items it must not list.
            # A recipe's --min-mean is meant for that table alone; --exclude is meant for every list.
            listable = _listable_in(inputs.model, inputs.items) & (listable if settings.exclude else True)
        run.write(
            "items", DriverTable(inputs.exchange, inputs.items.append_column("listable", pa.array(listable)))
        )
        yield run


def _listable_in(model: StoredRun, items: pa.Table) -> np.ndarray:
    stored = model.read("items", ["item_id", "listable"])
    blocked = stored["item_id"].filter(pc.invert(stored["listable"])).cast(pa.string())
    return listable_items(items, blocked.to_pylist(), None)


def _say_what_was_read(packed: PackedRatings, origin: Any) -> None:
    kind = "simulated ratings" if origin["simulated"] else "ratings"
    log.info(f"{packed.n_ratings:,} {kind} of {len(packed.items):,} items by {packed.n_users:,} users")
    for reason, count in packed.dropped.items():
        log.info("Rows left out, %s: %s", reason, f"{count:,}")
