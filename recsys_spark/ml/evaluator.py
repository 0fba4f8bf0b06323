"""`NdcgEvaluator`: lets CrossValidator choose by the lists that users would get."""

from __future__ import annotations

from itertools import accumulate
from math import log2
from typing import TYPE_CHECKING, Any, NamedTuple

from pyspark.ml.evaluation import Evaluator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import functions as F

from recsys_spark.errors import DataError, SettingsError
from recsys_spark.inputs.spark_files import quoted
from recsys_spark.ml.pairs import RANKED
from recsys_spark.ml.params import NamedParams

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

METADATA_KEY = "recsys_spark"


class RankColumn(NamedTuple):
    """What `transform` notes in the metadata of that column."""

    user: str
    item: str
    rating: str  # empty if there is no such column
    relevant_from: float

    def to_metadata(self) -> dict[str, Any]:
        return {METADATA_KEY: self._asdict()}


class NdcgEvaluator(NamedParams, Evaluator, DefaultParamsReadable, DefaultParamsWritable):
    """Binary nDCG@k over all unseen items, as in `evaluate`. The Recommender needs a `rankCol`."""

    def _evaluate(self, dataset: DataFrame) -> float:
        k, relevant_from = self.getOrDefault("k"), self.getOrDefault("relevantFrom")
        if not 1 <= k <= RANKED:
            raise SettingsError(f"k must be from 1 to {RANKED}, not {k}.")
        ranks = [field for field in dataset.schema if METADATA_KEY in field.metadata]
        if not ranks:
            raise SettingsError('NdcgEvaluator needs ranks. Give the Recommender rankCol="rank".')
        about = RankColumn(**ranks[-1].metadata[METADATA_KEY])
        if about.rating:
            least = about.relevant_from if relevant_from is None else relevant_from
            dataset = dataset.where(F.col(quoted(about.rating)).cast("double") >= least)
        columns = map(quoted, (about.user, about.item, ranks[-1].name))
        relevant = dataset.select(*columns).toDF("user", "item", "rank").where("user IS NOT NULL").distinct()
        gain = F.when(F.col("rank") <= k, 1 / F.log2(F.col("rank") + 1)).otherwise(0)
        ideals = F.array(*map(F.lit, accumulate(1 / log2(rank + 1) for rank in range(1, k + 1))))
        ideal = F.element_at(ideals, F.least(F.count("*"), F.lit(k)).cast("int"))
        ((ndcg,),) = (
            relevant.groupBy("user").agg((F.sum(gain) / ideal).alias("ndcg")).agg(F.avg("ndcg")).collect()
        )
        if ndcg is None:
            raise DataError("No rating is relevant, so no list can be scored. Lower relevantFrom.")
        return ndcg


NdcgEvaluator.declare("k", 10, "The length of the lists that are scored.")
NdcgEvaluator.declare(
    "relevantFrom", None, "The lowest rating that is a hit. By default 4 of 5, or any count."
)
