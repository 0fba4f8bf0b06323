"""`Recommender`: fits what `build` does, to a DataFrame."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable

from recsys_spark.engine.exchanges import kept_exchange
from recsys_spark.inputs.ratings import frame_source
from recsys_spark.ml.ids import check_id_column
from recsys_spark.ml.model import RecommenderModel
from recsys_spark.ml.params import OF_FITTING, EstimatorParams, errors_naming_params
from recsys_spark.pipelines.common import Inputs, load
from recsys_spark.pipelines.fitted import FittedModel
from recsys_spark.pipelines.remembered import make_request
from recsys_spark.settings.jobs import BuildJob

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class Recommender(EstimatorParams, Estimator[RecommenderModel], DefaultParamsReadable, DefaultParamsWritable):
    """It takes ALS's names for columns, and the options of `build` in camel case, such as `halfLife`."""

    def _fit(self, dataset: DataFrame) -> RecommenderModel:
        return self._fit_to(_Ratings(dataset))

    def fitMultiple(
        self, dataset: DataFrame, paramMaps: Sequence[Any]
    ) -> Iterator[tuple[int, RecommenderModel]]:
        """The models of a grid share one packed copy of the ratings."""
        estimators, ratings = [self.copy(params) for params in paramMaps], _Ratings(dataset)
        # Spark takes from this in several threads, which a generator would not allow.
        return map(lambda at: (at, estimators[at]._fit_to(ratings)), range(len(estimators)))  # noqa: C417

    def _fit_to(self, ratings: _Ratings) -> RecommenderModel:
        with errors_naming_params():
            settings = self.job_settings()
            inputs, columns = ratings.packed_with(settings)
            model = RecommenderModel(FittedModel.fit(inputs, settings))
        given = {
            param.name: self.getOrDefault(param.name) for param in model.params if self.isSet(param.name)
        }
        return model.setParams(
            **given | {f"{role}Col": columns.get(role, "") for role in ("user", "item", "rating")}
        )


class _Ratings:
    """A DataFrame, packed once for each way of reading it."""

    def __init__(self, frame: DataFrame) -> None:
        self._frame, self._turn = frame, threading.Lock()
        self._packed: dict[str, tuple[Inputs, dict[str, str]]] = {}

    def packed_with(self, settings: BuildJob) -> tuple[Inputs, dict[str, str]]:
        """Also gives the column of each role."""
        spark, key = self._frame.sparkSession, settings.model_dump_json(exclude=set(OF_FITTING))
        with self._turn:
            if key not in self._packed:
                source = frame_source(self._frame, settings)
                columns = source.mappings[0].columns
                for role in ("user", "item"):
                    check_id_column(self._frame, columns[role])
                with kept_exchange(spark, settings) as exchange:
                    self._packed[key] = (
                        load(exchange, make_request(spark, "build", settings, None), source),
                        columns,
                    )
        return self._packed[key]
