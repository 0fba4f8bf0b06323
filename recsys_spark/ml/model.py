"""`RecommenderModel`: ALSModel's methods, over a fitted or a stored model."""

from __future__ import annotations

import json
import time
from typing import TYPE_CHECKING, Any

from pyspark.ml import Model
from pyspark.ml.util import DefaultParamsReader, MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import functions as F

from recsys_spark.api import EXCHANGE
from recsys_spark.engine.exchanges import is_kept, kept_exchange
from recsys_spark.errors import DataError, ModelError, SettingsError
from recsys_spark.inputs.columns import USUAL_NAMES, find_column, usual_columns
from recsys_spark.inputs.spark_files import quoted
from recsys_spark.lookup.options import ListOptions
from recsys_spark.ml import lists
from recsys_spark.ml.evaluator import RankColumn
from recsys_spark.ml.pairs import TYPES, with_scores
from recsys_spark.ml.params import ModelParams
from recsys_spark.pipelines.fitted import FittedModel, OpenedModel
from recsys_spark.settings.runtime import RuntimeSettings
from recsys_spark.store.folders import explained, is_data_file, open_folder
from recsys_spark.store.manifest import MANIFESTS
from recsys_spark.store.runs import required_run

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

METADATA = "metadata"  # Spark ML's record of the class and the Params, beside the model's own folders


class RecommenderModel(ModelParams, Model, MLReadable, MLWritable):
    """It keeps the ratings on the executors until `recsys_spark.release(model)`, or the process ends.

    `options` are the list options: seen, only, diversity, genre, min_ratings, min_mean and exclude.
    """

    def __init__(self, fitted: FittedModel) -> None:
        super().__init__()
        self._fitted_model = fitted
        setattr(self, EXCHANGE, fitted.inputs.exchange)
        self._setDefault(userCol="user_id", itemCol="item_id")

    def recommendForAllUsers(self, numItems: int, **options: Any) -> DataFrame:
        return lists.for_all_users(
            self._fitted(), _length(numItems), ListOptions.parse(options), *self._names()
        )

    def recommendForUserSubset(self, dataset: DataFrame, numItems: int, **options: Any) -> DataFrame:
        """An unknown user gets what is popular lately."""
        users = dataset.select(quoted(self._column(dataset, "user")))
        return lists.for_users(
            self._fitted(), users, _length(numItems), ListOptions.parse(options), self._names()[1]
        )

    def recommendForAllItems(self, numUsers: int) -> DataFrame:
        return lists.for_items(self._fitted(), None, _length(numUsers), *self._names())

    def recommendForItemSubset(self, dataset: DataFrame, numUsers: int) -> DataFrame:
        """An unknown item gets the users with the most ratings."""
        item = self._column(dataset, "item")
        return lists.for_items(self._fitted(), dataset, _length(numUsers), self._names()[0], item)

    def similarItems(self, numItems: int) -> DataFrame:
        """item_id, neighbor_id, rank, score, support. A list has at most `topK` rows."""
        return self._fitted().similar_items().to_frame().where(F.col("rank") <= _length(numItems))

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader()

    def _transform(self, dataset: DataFrame) -> DataFrame:
        added = {role: name for role in TYPES if (name := self.getOrDefault(f"{role}Col"))}
        taken = [name.lower() for name in (*dataset.columns, *added.values())]
        for role, name in added.items():
            if taken.count(name.lower()) > 1:
                raise SettingsError(f"There is already a column {name}. Set {role}Col to another name.")
        fitted, (user, item) = self._fitted(), (self._column(dataset, role) for role in ("user", "item"))
        scored = with_scores(fitted, dataset, user, item, added)
        if "rank" not in added:
            return scored
        about = RankColumn(user, item, self._find(dataset, "rating") or "", fitted.inputs.packed.scale.good)
        return scored.withMetadata(added["rank"], about.to_metadata())

    def _fitted(self) -> FittedModel:
        if not is_kept(vars(self)[EXCHANGE]):
            raise SettingsError("This model has been released. Fit or load it again.")
        return self._fitted_model

    def _names(self) -> tuple[str, str]:
        return self.getOrDefault("userCol"), self.getOrDefault("itemCol")

    def _find(self, dataset: DataFrame, role: str) -> str | None:
        if self.isSet(f"{role}Col"):
            return find_column(dataset.columns, name) if (name := self.getOrDefault(f"{role}Col")) else None
        usual = usual_columns(dataset.columns, USUAL_NAMES[role])
        return usual[0] if len(usual) == 1 else None

    def _column(self, dataset: DataFrame, role: str) -> str:
        if found := self._find(dataset, role):
            return found
        raise DataError(
            f"The DataFrame has no column {self.getOrDefault(f'{role}Col')}. It has "
            f"{', '.join(dataset.columns)}. Name the right one with set{role.title()}Col."
        )


def _length(n: int) -> int:
    if n < 1:
        raise SettingsError(f"A list's length must be at least 1, not {n}.")
    return n


class _Writer(MLWriter):
    def __init__(self, model: RecommenderModel) -> None:
        super().__init__()
        self._model = model

    def save(self, path: str) -> None:
        """To overwrite is to publish a new build. Nothing is deleted first, so a server goes on."""
        model, fitted = self._model, self._model._fitted()
        spark = fitted.inputs.exchange.spark
        with explained("open", path):
            folder = open_folder(path, spark)
            if not self.shouldOverwrite and any(map(folder.files, (MANIFESTS, METADATA))):
                raise ModelError(
                    f"{path} already holds a model. To publish there, call write().overwrite().save()."
                )
        fitted.publish(str(path))
        metadata = {
            "class": f"recsys_spark.ml.{type(model).__name__}",
            "timestamp": int(1000 * time.time()),
            "sparkVersion": spark.version,
            "uid": model.uid,
            "paramMap": {
                param.name: model.getOrDefault(param) for param in model.params if model.isSet(param)
            },
            "defaultParamMap": {},
        }
        with explained("write to", folder.uri):
            if folder.can_delete:
                folder.delete(METADATA)
                folder.put(f"{METADATA}/part-00000", json.dumps(metadata))
            else:
                line = spark.range(0, 1, 1, 1).select(F.lit(json.dumps(metadata)))
                line.write.mode("overwrite").text(folder.locate(METADATA), compression="none")


class _Reader(MLReader):
    def load(self, path: str) -> RecommenderModel:
        spark = self.sparkSession
        run = required_run(path, spark)
        with kept_exchange(spark, RuntimeSettings()) as exchange:
            model = RecommenderModel(OpenedModel.open(exchange, run))
        with explained("read", run.folder.uri):
            for file in filter(is_data_file, run.folder.files(METADATA)):  # one, or none if `build` made it
                with run.folder.open(f"{METADATA}/{file}") as source:
                    metadata = json.loads(source.read())
                model._resetUid(metadata["uid"])
                DefaultParamsReader.getAndSetParams(model, metadata)
        return model
