"""What `evaluate` and `tune` share: the inputs, split into a training part and held-out ratings."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from recsys_spark.algorithms.lists import ListRules, make_lists, user_batches
from recsys_spark.algorithms.recommender import Recommender
from recsys_spark.algorithms.training import TrainingData
from recsys_spark.errors import DataError, SettingsError
from recsys_spark.evaluation.holdout import Holdout
from recsys_spark.evaluation.splits import Split, TimeSplit, plan_split
from recsys_spark.inputs.items import items_table
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import UNKNOWN, Histories
from recsys_spark.matrix.pack import pack_part
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.sample import collect_sample, collect_users
from recsys_spark.settings.evaluate import SplitSettings

if TYPE_CHECKING:
    from recsys_spark.pipelines.common import Inputs
    from recsys_spark.settings.jobs import EvaluateJob, TuneJob

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Experiment:
    training: Inputs
    holdout: Holdout
    data: TrainingData
    relevant_from: float
    n: int

    @staticmethod
    def of(inputs: Inputs, settings: EvaluateJob | TuneJob, seed: int) -> Experiment:
        if settings.split == "user-time" and not inputs.packed.has_times:
            log.info("The ratings have no times, so a random share of each user's is held out.")
        split = plan_split(inputs.packed, settings.split, settings.test_share, seed)
        training = training_part(inputs, split)
        share = settings.max_users / inputs.packed.n_users
        sample = collect_sample(inputs.packed, share, seed)
        holdout = Holdout.of(sample, split, training.items["item_id"].combine_chunks(), seed)
        if not len(holdout.rating):
            raise DataError(
                f"--split {settings.split} holds out nothing: there are too few ratings for each user, "
                "or too few different times. Raise --test-share, or try --split random."
            )
        return Experiment._of_parts(training, holdout, settings)

    @staticmethod
    def with_reorders(inputs: Inputs, settings: EvaluateJob) -> Experiment:
        """The input's rows are cut at one moment, so that a pair can be on both sides of it."""
        packed, source = inputs.packed, inputs.source
        if not packed.has_times or ("split" in settings.model_fields_set and settings.split != "time"):
            raise SettingsError(
                f"With --seen {settings.seen}, later orders are held out from earlier ones. "
                "That needs times and --split time, or else your own --test."
            )
        split = plan_split(packed, "time", settings.test_share, settings.seed)
        assert source is not None and isinstance(split, TimeSplit)
        earlier, later = (
            pack_part(packed, source, lambda rows, side=side: side(rows["timestamp"], split.cutoff))  # type: ignore[misc]
            for side in (pc.less_equal, pc.greater)
        )
        return Experiment.with_test(_with_ratings(inputs, earlier), later, settings)

    @staticmethod
    def with_test(training: Inputs, test: PackedRatings, settings: EvaluateJob) -> Experiment:
        sample = collect_sample(test, settings.max_users / test.n_users, settings.seed)
        known = Histories.of(collect_users(training.packed, sample.user_ids))
        holdout = Holdout.of_test(known, sample, training.items["item_id"].combine_chunks(), settings.seed)
        is_new_item, is_new_user = holdout.item_idx == UNKNOWN, np.diff(holdout.known.indptr) == 0
        if is_new_item.all():
            raise DataError(
                f"No item of the test ratings is in the training ratings. Their ids are like "
                f"{test.item_ids[0].as_py()!r} and {training.packed.item_ids[0].as_py()!r}."
            )
        n_unlisted = holdout.n_repeats if settings.seen == "exclude" else 0
        if n_unlisted == len(holdout.rating):
            raise DataError("Every test rating is also a training rating. Keep the test part out of --data.")
        for count, note in (
            (is_new_user.sum(), "Test users with no training rating, who get the popular list"),
            (is_new_item.sum(), "Test ratings of unknown items, which no list can hold"),
            (
                n_unlisted,
                "Test ratings that repeat a training pair, which no list can hold without --seen include",
            ),
        ):
            if count:
                log.warning("%s: %s", note, f"{count:,}")
        return Experiment._of_parts(training, holdout, settings)

    @staticmethod
    def _of_parts(training: Inputs, holdout: Holdout, settings: SplitSettings) -> Experiment:
        data = TrainingData(training.packed, len(training.items))
        relevant_from = data.scale.good if settings.relevant_from is None else settings.relevant_from
        return Experiment(training, holdout, data, relevant_from, settings.n)

    @property
    def has_relevant(self) -> bool:
        return bool((self.holdout.rating >= self.relevant_from).any())

    def lists(self, recommender: Recommender, rules: ListRules) -> np.ndarray:
        """int[users, n], with -1 past the end of a short list."""
        batches = []
        for users in user_batches(self.holdout.known, self.n):
            lists = make_lists(recommender, users, self.n, rules)
            batches.append(ragged.padded(lists.indptr, lists.item_idx, self.n))
        return np.concatenate(batches)

    def buy_again(self, allowed: np.ndarray) -> np.ndarray:
        """The baseline for re-orders, as `lists`: what each user ordered most often, and then most lately."""
        known = self.holdout.known
        known = known.where(allowed[known.item_idx] & self.data.scale.is_favorable(known.rating))
        order = np.lexsort((-known.n_events, ragged.row_of(known.indptr)))
        return ragged.padded(known.indptr, known.item_idx[order], self.n)


def training_part(inputs: Inputs, split: Split) -> Inputs:
    return _with_ratings(inputs, inputs.packed.where("Splitting", lambda users: ~split.held_out(users)))


def _with_ratings(inputs: Inputs, packed: PackedRatings) -> Inputs:
    items = items_table(inputs.catalog, packed.items, packed.titles)
    rows = pc.index_in(items["item_id"], inputs.items["item_id"].combine_chunks()).to_numpy()
    return replace(inputs, ratings=packed, items=items, listable=inputs.listable[rows])
