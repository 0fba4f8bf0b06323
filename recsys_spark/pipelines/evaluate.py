"""`evaluate`: compare recommenders, rating predictors and neighbor tables on held-out ratings."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from recsys_spark.algorithms import rating_prediction
from recsys_spark.algorithms.als import fit_item_factors
from recsys_spark.algorithms.neighbor_tables import NeighborTables, as_item_weights
from recsys_spark.algorithms.recommender import algorithm_named
from recsys_spark.engine.tables import DriverTable
from recsys_spark.errors import ConflictError
from recsys_spark.evaluation import scoring
from recsys_spark.evaluation.metrics import with_interval
from recsys_spark.inputs.ratings import open_ratings
from recsys_spark.matrix.pack import pack
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.pipelines.common import Inputs, loaded
from recsys_spark.pipelines.experiment import Experiment
from recsys_spark.pipelines.list_rules import list_rules, options_of
from recsys_spark.pipelines.recommender import neighbor_tables
from recsys_spark.pipelines.remembered import JobRequest
from recsys_spark.pipelines.runner import job
from recsys_spark.registry import ALGORITHMS
from recsys_spark.settings.input import COUNTS, NONE, InputSettings
from recsys_spark.settings.lists import JobListSettings
from recsys_spark.store.publish import RunSource, new_run
from recsys_spark.store.runs import StoredRun
from recsys_spark.terminal import print_table
from recsys_spark.wording import counted

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from recsys_spark.settings.jobs import EvaluateJob

log = logging.getLogger(__name__)

Result = dict[str, Any]

BUY_AGAIN = "buy-again"
SLOW_PAST = 2_000_000  # ratings
WITH_INTERVALS = ("ndcg", "precision", "recall", "map", "hit_rate", "novelty", "rmse", "mae")
SCHEMA = pa.schema(
    {"task": pa.string(), "algorithm": pa.string()}
    | {name + end: pa.float64() for name in WITH_INTERVALS for end in ("", "_low", "_high")}
    | {"coverage": pa.float64(), "fallbacks": pa.int64()}
)


@job("evaluate")
def run(spark: SparkSession, request: JobRequest[EvaluateJob]) -> None:
    settings = request.settings
    with loaded(spark, request) as inputs:
        test = None
        if settings.test:
            of_test = settings_for_test(inputs, settings).model_copy(
                update={"data": settings.test, "items": NONE}
            )
            test = pack(inputs.exchange, open_ratings(spark, of_test))
        results, about = compare(inputs, test, settings)
        if settings.as_json:
            print(json.dumps(about | {"results": results}, indent=2, allow_nan=False))
        else:
            _print(results, about)
        if inputs.model:
            table = DriverTable(inputs.exchange, pa.Table.from_pylist(results, SCHEMA))
            _add_to(inputs.model, table, about, settings)
        elif request.model:
            log.info("The model in --out was built from another input, so these figures are not added to it.")


def settings_for_test(inputs: Inputs, settings: EvaluateJob) -> InputSettings:
    """How to read test ratings: as the training ones were, whatever their own values would suggest."""
    if inputs.packed.scale.explicit:
        same: dict[str, str] = {"duplicates": settings.duplicates or "latest"}
    else:
        same = {"rating_scale": COUNTS}
    return settings.model_copy(update=same | {"title_column": NONE})


def compare(
    inputs: Inputs, test: PackedRatings | None, settings: EvaluateJob
) -> tuple[list[Result], dict[str, Any]]:
    """The figures, and what they were taken on. Without `test`, a part of the inputs is held out."""
    if test:
        experiment, split = Experiment.with_test(inputs, test, settings), "given"
    elif settings.seen != "exclude" and inputs.packed.has_repeats:
        experiment, split = Experiment.with_reorders(inputs, settings), "time"
    else:
        experiment, split = Experiment.of(inputs, settings, settings.seed), settings.split
    tables, algorithms = neighbor_tables(experiment.training, settings), _algorithms(inputs, settings)
    results = [
        *_ranking(experiment, tables, algorithms, settings),
        *_rating(experiment, tables, algorithms, settings),
        *_neighbors(experiment, tables, settings),
    ]
    return results, {
        "split": split,
        "n": settings.n,
        "users": int(np.count_nonzero(np.diff(experiment.holdout.indptr))),
        "test_ratings": len(experiment.holdout.rating),
        "training_ratings": experiment.training.packed.n_ratings,
        "simulated": inputs.origin["ratings"]["simulated"],
    } | settings.model_dump(include=set(JobListSettings.model_fields), exclude_defaults=True)


def _add_to(model: StoredRun, table: DriverTable, about: dict[str, Any], settings: EvaluateJob) -> None:
    built = model.manifest
    source = RunSource(built.origin, model, built.options, built.exclusions)
    try:
        with new_run(table.exchange.spark, settings, "evaluate", source) as new:
            new.figures.update(built.figures)
            new.write("evaluation", table, about=about)
    except ConflictError as error:  # the figures are printed, and not worth computing twice
        log.warning("%s These figures are not added to it.", error)


def _algorithms(inputs: Inputs, settings: EvaluateJob) -> Sequence[str]:
    if chosen := settings.algorithms or (settings.algorithm and [settings.algorithm]):
        return list(dict.fromkeys(chosen))
    if inputs.packed.n_ratings <= SLOW_PAST:
        return list(ALGORITHMS)
    slow = [name for name in ALGORITHMS if algorithm_named(name).is_slow]
    log.info("Leaving out %s, which are slow at this size. --algorithms adds them.", " and ".join(slow))
    return [name for name in ALGORITHMS if name not in slow]


def _ranking(
    experiment: Experiment, tables: NeighborTables, algorithms: Sequence[str], settings: EvaluateJob
) -> Iterator[Result]:
    if not experiment.has_relevant:
        log.warning("No held-out rating is relevant, so no list can be scored. Lower --relevant-from.")
        return
    data, training = experiment.data, experiment.training
    rules = list_rules(training, options_of(settings, training), tables)
    for algorithm in [*algorithms, *([BUY_AGAIN] if settings.seen != "exclude" else [])]:
        log.info("Scoring %s", algorithm)
        if algorithm == BUY_AGAIN:
            listed = experiment.buy_again(rules.allowed)
        else:
            listed = experiment.lists(algorithm_named(algorithm).fit(data, tables, settings), rules)
        figures = scoring.score_lists(
            listed, experiment.holdout, experiment.relevant_from, data.counts, data.packed.n_users
        )
        yield {"task": "ranking", "algorithm": algorithm} | figures


def _rating(
    experiment: Experiment, tables: NeighborTables, algorithms: Sequence[str], settings: EvaluateJob
) -> Iterator[Result]:
    data, holdout = experiment.data, experiment.holdout
    if data.scale.zero_is_unrated:
        log.info('Predicted ratings are not scored, since some rows have none. Try --where "rating > 0".')
    if not data.scale.explicit or data.scale.zero_is_unrated:
        return
    baseline = rating_prediction.Baseline.fit(data.packed, data.n_items, data.scale)
    predictions = {"baseline": rating_prediction.by_baseline(baseline, holdout, data.counts)}
    if "item-knn" in algorithms:
        predictions["item-knn"] = rating_prediction.by_neighbors(baseline, holdout, tables.by_ratings)
    if "als" in algorithms:
        factors = fit_item_factors(data.packed, data.n_items, baseline.residuals, settings, implicit=False)
        predictions["als"] = rating_prediction.by_factors(baseline, holdout, factors, settings.als_l2)
    for algorithm, predicted in predictions.items():
        yield {"task": "rating", "algorithm": algorithm} | scoring.score_predictions(*predicted, holdout)


def _neighbors(experiment: Experiment, tables: NeighborTables, settings: EvaluateJob) -> Iterator[Result]:
    training, by_name = experiment.training, {"ratings": tables.by_ratings}
    if tables.by_content is not None:
        hybrid = tables.hybrid(training.items, training.packed)
        by_name |= {"content": tables.by_content, "hybrid": as_item_weights(hybrid, tables.item_ids)}
    for name, neighbors in by_name.items():
        hits = scoring.next_item_hits(neighbors, experiment.holdout, settings.n)
        yield {"task": "neighbors", "algorithm": name} | with_interval("hit_rate", hits)


def _print(results: list[Result], about: dict[str, Any]) -> None:
    simulated = "simulated " if about["simulated"] else ""
    print(
        f"Split {about['split']}: {counted(about['test_ratings'], f'held-out {simulated}rating')} "
        f"of {counted(about['users'], 'user')}"
    )
    for task, lead, heading in (
        ("ranking", "ndcg", f"Lists of {about['n']}"),
        ("rating", "rmse", "Predicted ratings"),
        ("neighbors", "hit_rate", f"The next item among the last one's {counted(about['n'], 'neighbor')}"),
    ):
        if rows := [_cells(result, lead) for result in results if result["task"] == task]:
            print()
            print_table(heading, rows)


def _cells(result: Result, lead: str) -> Result:
    """A terminal has room for the interval of only the leading metric."""
    interval = f"{result[f'{lead}_low']:.4f}-{result[f'{lead}_high']:.4f}"
    names = [name for name in SCHEMA.names[2:] if name in result and not name.endswith(("_low", "_high"))]
    return {"algorithm": result["algorithm"], lead: None, "95% interval": interval} | {
        name: result[name] for name in names
    }
