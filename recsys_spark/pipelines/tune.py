"""`tune`: search settings on a validation split, and write them as a config file."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from recsys_spark import hints
from recsys_spark.errors import DataError
from recsys_spark.evaluation.metrics import ndcg
from recsys_spark.evaluation.scoring import next_item_hits
from recsys_spark.evaluation.search import Point, climb
from recsys_spark.evaluation.splits import plan_split
from recsys_spark.evaluation.tables import NeighborTables
from recsys_spark.pipelines.common import loaded
from recsys_spark.pipelines.experiment import Experiment, training_part
from recsys_spark.pipelines.recommender import neighbor_tables
from recsys_spark.pipelines.remembered import Request
from recsys_spark.pipelines.runner import job
from recsys_spark.recommend.blend import Mix
from recsys_spark.settings.evaluate import TuneSettings
from recsys_spark.settings.recommend import DEFAULT_ALGORITHM
from recsys_spark.store.folders import explained, open_folder
from recsys_spark.store.outputs import refuse_to_replace

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from recsys_spark.settings.jobs import TuneJob

log = logging.getLogger(__name__)

Choices = Mapping[str, Sequence[Any]]

MARGIN = 1.0  # standard errors
NEIGHBORS: Choices = {
    "measure": ["cosine", "jaccard", "llr", "rp3beta"],
    "weighting": ["none", "binary", "tfidf", "bm25"],
    "shrinkage": [0, 5, 20, 100],
}
RECENCY: Choices = {"half_life": [0, 1.5, 4, 10, 30]}
EASE: Choices = {"ease_l2": [20, 80, 250, 800, 3000], **RECENCY}
OWN_CHOICES: Mapping[str, Choices] = {
    "blend": {
        **EASE,
        "follow_weight": [0, 0.3, 1, 2, 5],
        "knn_weight": [0, 0.1, 0.5, 2, 8],
        "popularity_bias": [-0.5, -0.3, -0.15, 0, 0.2],
        "quality_bias": [0, 0.2, 0.5],
    },
    "ease": EASE,
    "item-knn": {**NEIGHBORS, **RECENCY},
    "user-knn": NEIGHBORS,
    "als": {"als_confidence": [0.5, 2, 10], "als_l2": [0.02, 0.1, 0.5], "als_rank": [16, 32, 64], **RECENCY},
    "popular": {},
}


@job("tune")
def run(spark: SparkSession, request: Request[TuneJob]) -> None:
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
        self._experiment, self._settings, self._algorithm = experiment, settings, algorithm
        self._tables = lru_cache(maxsize=1)(self._find_tables)
        self._content = neighbor_tables(experiment.training, settings).find_by_content
        # The blend leans on the neighbor table too little to judge it, but `build` publishes that table.
        self._stages: list[tuple[Choices, Callable[[Point], np.ndarray]]] = [
            (OWN_CHOICES[algorithm], self.ndcg)
        ]
        if algorithm in ("blend", "ease"):
            self._stages.insert(0, (NEIGHBORS, self._next_item_hits))
        usual = asdict(Mix.usual(experiment.training.packed.n_users))
        current = usual | settings.model_dump(exclude_none=True)
        self.start = {name: current[name] for choices, _ in self._stages for name in choices}

    def best(self, given: set[str]) -> Point:
        """The options that were given stay. Those that are only remembered are where the search starts."""
        point, fixed = self.start, given | self._pointless()
        for choices, score in self._stages:
            point = climb(
                point, {name: choices[name] for name in choices if name not in fixed}, score, MARGIN
            )
        return point

    def ndcg(self, point: Point) -> np.ndarray:
        experiment, settings = self._experiment, self._settings.model_copy(update=point)
        listed = experiment.lists(experiment.fitter.fit(self._algorithm, settings, self._tables_for(point)))
        return _logged("nDCG", point, ndcg(*experiment.holdout.hits(listed, experiment.relevant_from)))

    def _next_item_hits(self, point: Point) -> np.ndarray:
        hits = next_item_hits(self._tables_for(point).by_ratings, self._experiment.holdout, self._settings.n)
        return _logged("hit rate", {name: point[name] for name in NEIGHBORS}, hits)

    def _pointless(self) -> set[str]:
        fitter = self._experiment.fitter
        needs = {"half_life": fitter.packed.has_times, "follow_weight": fitter.packed.has_times}
        return {name for name, met in (needs | {"quality_bias": fitter.scale.explicit}).items() if not met}

    def _tables_for(self, point: Point) -> NeighborTables:
        return self._tables(**{name: point[name] for name in NEIGHBORS if name in point})

    def _find_tables(self, **changes: Any) -> NeighborTables:
        tables = neighbor_tables(self._experiment.training, self._settings.model_copy(update=changes))
        tables.find_by_content = self._content
        return tables


def _logged(metric: str, point: Point, scores: np.ndarray) -> np.ndarray:
    log.info(
        "%s %.4f with %s",
        metric,
        scores.mean(),
        ", ".join(f"{name} {value}" for name, value in point.items()),
    )
    return scores
