"""`transform`: a score, a predicted rating and a rank for each row's user and item."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql.types import DoubleType, FloatType, IntegerType, StructField, StructType

from recsys_spark.algorithms.lists import ListRules, make_lists, pair_batches
from recsys_spark.algorithms.rating_prediction import Baseline, by_neighbors
from recsys_spark.algorithms.recommender import Recommender
from recsys_spark.matrix import ragged
from recsys_spark.matrix.histories import UNKNOWN, Histories, Pairs
from recsys_spark.matrix.item_weights import ItemWeights
from recsys_spark.ml.histories import USER, map_with_histories
from recsys_spark.ml.ids import ids_as
from recsys_spark.pipelines.fitted import FittedModel

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

RANKED = 100  # the length of the list in which a rank is looked up
ITEM = "item"
TYPES = {"score": DoubleType(), "prediction": FloatType(), "rank": IntegerType()}


@dataclass(frozen=True)
class PairScorer:
    recommender: Recommender
    rules: ListRules
    predictor: tuple[Baseline, ItemWeights] | None  # for ratings that are marks

    def columns(self, pairs: Pairs, roles: list[str]) -> list[pa.Array]:
        columns = {}
        if "score" in roles or not self.predictor:
            columns["score"] = pa.array(scores := self._scores(pairs))
        if "prediction" in roles:
            predictions = self._predictions(pairs, *self.predictor) if self.predictor else scores
            columns["prediction"] = pa.array(predictions.astype(np.float32))
        if "rank" in roles:
            columns["rank"] = self._ranks(pairs)
        return [columns[role] for role in roles]

    def _scores(self, pairs: Pairs) -> np.ndarray:
        """Where a user's list would have only popular items, its scores."""
        trends = self.rules.trends
        scores = self.recommender.scores(pairs, len(trends.counts))
        is_unknown = ragged.broadcast(np.diff(pairs.known.indptr) == 0, pairs.indptr)
        recent, counts = (np.append(totals, 0)[pairs.item_idx] for totals in (trends.recent, trends.counts))
        return np.where(np.isnan(scores), np.where(is_unknown, recent, counts), scores)

    def _predictions(self, pairs: Pairs, baseline: Baseline, neighbors: ItemWeights) -> np.ndarray:
        if baseline.scale.zero_is_unrated:
            pairs = replace(pairs, known=pairs.known.where(pairs.known.rating != 0))
        return by_neighbors(baseline, pairs, neighbors).rating

    def _ranks(self, pairs: Pairs) -> pa.Array:
        """Null for an item that is not in the list."""
        ranks = []
        for users, indptr in pair_batches(pairs.known, pairs.indptr, RANKED):
            lists = make_lists(self.recommender, users, RANKED, self.rules)
            asked = ragged.row_of(indptr) << 32 | pairs.item_idx[indptr[0] : indptr[-1]]
            found = pc.index_in(pa.array(asked), pa.array(ragged.row_of(lists.indptr) << 32 | lists.item_idx))
            ranks.append(pa.array(ragged.position_in_row(lists.indptr) + 1, pa.int32()).take(found))
        return pa.concat_arrays(ranks)


def with_scores(
    fitted: FittedModel, rows: DataFrame, user: str, item: str, added: dict[str, str]
) -> DataFrame:
    """`added` gives the new columns' names, by the keys of TYPES."""
    inputs, roles = fitted.inputs, list(added)
    item_ids = inputs.items["item_id"].combine_chunks()
    predicts = "prediction" in added and inputs.packed.scale.explicit
    predictor = (fitted.baseline, fitted.tables.by_ratings) if predicts else None
    scorer = PairScorer(fitted.recommender, fitted.rules(), predictor)

    # The caller's columns go by position, since their names may repeat or be the same as ours.
    own = [f"_{position}" for position in range(len(rows.columns))]
    ids = ids_as(rows, user, inputs.packed.user_type), ids_as(rows, item, item_ids.type)
    keyed = rows.select("*", *ids).toDF(*own, USER, ITEM)
    schema = StructType(
        [*keyed.schema.fields[: len(own)], *(StructField(role, TYPES[role]) for role in roles)]
    )

    def score(table: pa.Table, histories: Histories, indptr: np.ndarray) -> Iterator[pa.Table]:
        item_idx = pc.index_in(table[ITEM].cast(item_ids.type), item_ids).fill_null(UNKNOWN).to_numpy()
        columns = scorer.columns(Pairs(histories, indptr, item_idx), roles)
        yield pa.table([*table.select(own).columns, *columns], [*own, *roles])

    return map_with_histories(keyed, inputs.packed, score, schema).toDF(*rows.columns, *added.values())
