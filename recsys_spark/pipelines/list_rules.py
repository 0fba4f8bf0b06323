"""From a job's list options to the rules that tasks apply."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from recsys_spark.algorithms.lists import ListRules
from recsys_spark.algorithms.variety import NO_FEATURES
from recsys_spark.inputs.id_lists import read_ids
from recsys_spark.lookup.features import item_features
from recsys_spark.lookup.items import ItemIndex
from recsys_spark.lookup.options import ListOptions

if TYPE_CHECKING:
    from recsys_spark.algorithms.neighbor_tables import NeighborTables
    from recsys_spark.pipelines.common import Inputs
    from recsys_spark.settings.lists import JobListSettings

log = logging.getLogger(__name__)


def options_of(settings: JobListSettings, inputs: Inputs) -> ListOptions:
    """With the ids that the --only file holds now."""
    only = read_ids(inputs.exchange.spark, settings.only, "--only") if settings.only else None
    if only is not None:
        log.info("%s", ItemIndex(inputs.items).coverage_of(only))
    return ListOptions(seen=settings.seen, diversity=settings.diversity, only=only)


def list_rules(inputs: Inputs, options: ListOptions, tables: NeighborTables) -> ListRules:
    index = ItemIndex(inputs.items)
    features = item_features(index, lambda: tables.by_ratings) if options.diversity else NO_FEATURES
    allowed = inputs.listable & index.allowed(options)
    return ListRules(allowed, inputs.trends, options.seen, options.diversity, features)
