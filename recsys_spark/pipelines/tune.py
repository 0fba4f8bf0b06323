"""`tune`: search settings on a validation split, and write them as a config file."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from recsys_spark import hints
from recsys_spark.algorithms.lists import ListRules
from recsys_spark.algorithms.neighbor_tables import NeighborTables
from recsys_spark.algorithms.recommender import NEIGHBOR_OPTIONS, SearchSpace, algorithm_named
from recsys_spark.errors import DataError
from recsys_spark.evaluation.metrics import ndcg
from recsys_spark.evaluation.scoring import next_item_hits
from recsys_spark.evaluation.search import Params, coordinate_search
from recsys_spark.evaluation.splits import plan_split
from recsys_spark.pipelines.common import loaded
from recsys_spark.pipelines.experiment import Experiment, training_part
from recsys_spark.pipelines.recommender import neighbor_tables
from recsys_spark.pipelines.remembered import JobRequest
from recsys_spark.pipelines.runner import job
from recsys_spark.settings.evaluate import TuneSettings
from recsys_spark.settings.recommend import DEFAULT_ALGORITHM
from recsys_spark.store.folders import explained, open_folder
from recsys_spark.store.outputs import refuse_to_replace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from recsys_spark.settings.jobs import TuneJob

log = logging.getLogger(__name__)

MARGIN = 1.0  # standard errors that a value must gain


@job("tune")
def run(spark: SparkSession, request: JobRequest[TuneJob]) -> None:
    settings = request.settings
    algorithm = settings.algorithm or DEFAULT_ALGORITHM
    parent, slash, file_name = settings.to.rpartition("/")
    folder = open_folder(parent + slash or ".")
    with loaded(spark, request) as inputs:
        refuse_to_replace(settings.to, inputs.origin, (rule.exclude for rule in inputs.rules.values()))
        test_split = plan_split(inputs.packed, settings.split, settings.test_share, settings.seed)
        # With the same seed, a random split would find nothing more to hold out.
        experiment = Experiment.of(training_part(inputs, test_split), settings, settings.seed + 1)
        if not experiment.has_relevant:
            raise DataError("No rating of the validation split is relevant. Lower --relevant-from.")
        search = _Search(experiment, settings, algorithm)
        before = search.ndcg(search.start)
        best = search.best(request.given.model_fields_set)
        after = search.ndcg(best)

    given = request.given.model_dump(
        mode="json", exclude_unset=True, exclude_none=True, exclude=set(TuneSettings.model_fields)
    )
    chosen = {"algorithm": algorithm} | best
    outcome = f"nDCG@{settings.n} on the validation split: {after.mean():.4f}, from {before.mean():.4f}."
    lines = [
        f"{name.replace('_', '-')} = {json.dumps(value, ensure_ascii=False)}"
        for name, value in (given | chosen).items()
    ]
    config = "\n".join([f"# {outcome}", *lines, ""])
    with explained("write", settings.to):
        folder.put(file_name, config)
    log.info("Wrote %s. Use it with `%s`.", settings.to, hints.command("build", "--config", settings.to))
    summary = {"settings": chosen, "ndcg": after.mean(), "ndcg_before": before.mean()}
    print(json.dumps(summary, indent=2) if settings.as_json else config.rstrip())


class _Search:
    def __init__(self, experiment: Experiment, settings: TuneJob, algorithm: str) -> None:
        self._experiment, self._settings, self._algorithm = experiment, settings, algorithm_named(algorithm)
        self._tables = lru_cache(maxsize=1)(self._find_tables)
        self._content = neighbor_tables(experiment.training, settings).find_by_content
        self._stages: list[tuple[SearchSpace, Callable[[Params], np.ndarray]]] = [
            (self._algorithm.search_space, self.ndcg)
        ]
        if self._algorithm.tunes_the_neighbor_table:
            self._stages.insert(0, (NEIGHBOR_OPTIONS, self._next_item_hits))
        defaults = self._algorithm.defaults(experiment.data)
        current = defaults | settings.model_dump(exclude_none=True)
        self.start = {name: current[name] for choices, _ in self._stages for name in choices}

    def best(self, given: set[str]) -> Params:
        """The options that were given stay. Those that are only remembered are where the search starts."""
        params, fixed = self.start, given | self._without_effect()
        for choices, score in self._stages:
            params = coordinate_search(
                params, {name: choices[name] for name in choices if name not in fixed}, score, MARGIN
            )
        return params

    def ndcg(self, params: Params) -> np.ndarray:
        experiment, settings = self._experiment, self._settings.model_copy(update=params)
        recommender = self._algorithm.fit(experiment.data, self._tables_for(params), settings)
        listed = experiment.lists(
            recommender, ListRules(experiment.training.listable, experiment.training.trends)
        )
        return _logged("nDCG", params, ndcg(*experiment.holdout.hits(listed, experiment.relevant_from)))

    def _next_item_hits(self, params: Params) -> np.ndarray:
        hits = next_item_hits(self._tables_for(params).by_ratings, self._experiment.holdout, self._settings.n)
        return _logged("hit rate", {name: params[name] for name in NEIGHBOR_OPTIONS}, hits)

    def _without_effect(self) -> set[str]:
        """The options that have no effect on these ratings."""
        data = self._experiment.data
        needs = {"half_life": data.packed.has_times, "follow_weight": data.packed.has_times}
        return {name for name, met in (needs | {"quality_bias": data.scale.explicit}).items() if not met}

    def _tables_for(self, params: Params) -> NeighborTables:
        return self._tables(**{name: params[name] for name in NEIGHBOR_OPTIONS if name in params})

    def _find_tables(self, **changes: Any) -> NeighborTables:
        tables = neighbor_tables(self._experiment.training, self._settings.model_copy(update=changes))
        tables.find_by_content = self._content
        return tables


def _logged(metric: str, params: Params, scores: np.ndarray) -> np.ndarray:
    log.info(
        "%s %.4f with %s",
        metric,
        scores.mean(),
        ", ".join(f"{name} {value}" for name, value in params.items()),
    )
    return scores
