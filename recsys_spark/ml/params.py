"""The Params: ALS's for columns, and the options of `build` in camel case."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from pydantic.alias_generators import to_camel
from pyspark.ml.param import Param, Params

from recsys_spark.errors import RecsysError, SettingsError
from recsys_spark.settings.input import FRAME, NONE
from recsys_spark.settings.jobs import BuildJob
from recsys_spark.settings.recommend import RecommendSettings
from recsys_spark.settings.similarity import ContentSettings, NeighborSettings

COLUMNS = {f"{role}Col": f"{role}_column" for role in ("user", "item", "rating", "time", "event", "title")}
OF_INPUT = ("items", "event_weights", "duplicates", "rating_scale", "time_format", "max_bad_rows")
OF_LISTS = ("min_mean", "item_where")
OF_RUNTIME = ("task_memory", "scratch")
# rp3beta's `alpha` is left out: a value that was meant for ALS would pass unnoticed.
OF_FITTING = [
    name
    for group in (RecommendSettings, NeighborSettings, ContentSettings)
    for name in group.model_fields
    if name not in ("alpha", "beta")
]
OPTIONS = {to_camel(name): name for name in (*OF_INPUT, *OF_LISTS, *OF_RUNTIME, *OF_FITTING)}


class NamedParams(Params):
    """Takes Params as keywords, and refuses unknown ones by name."""

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(**{param.name: param.default for param in self.params})  # type: ignore[attr-defined]
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        if unknown := [name for name in params if name not in {param.name for param in self.params}]:
            raise SettingsError(
                f"{type(self).__name__} has no parameter {' or '.join(unknown)}. Leave out those that "
                "tune ALS, such as rank, maxIter, regParam and alpha; explainParams() lists the rest."
            )
        return self._set(**params)

    @classmethod
    def declare(cls, name: str, default: Any, doc: str | None) -> None:
        """Add a Param, with the getter and the setter that Spark ML's own have."""
        param: Any = Param(Params._dummy(), name, doc or "", _plain)
        param.default, suffix = default, name[0].upper() + name[1:]
        setattr(cls, name, param)
        setattr(cls, f"get{suffix}", lambda self: self.getOrDefault(name))
        setattr(cls, f"set{suffix}", lambda self, value: self._set(**{name: value}))


class ModelParams(NamedParams):
    pass


class EstimatorParams(ModelParams):
    def job_settings(self) -> BuildJob:
        given = {param.name: self.getOrDefault(param) for param in self.params if self.isSet(param)}
        given = {name: value for name, value in given.items() if value is not None}
        if given.get("coldStartStrategy", "nan").lower() not in ("nan", "drop"):
            raise SettingsError("coldStartStrategy must be nan or drop.")
        options = {option: given[name] or NONE for name, option in COLUMNS.items() if name in given}
        options |= {option: given[name] for name, option in OPTIONS.items() if name in given}
        implicit = {"rating_scale": "counts"} if given.get("implicitPrefs") else {}
        return BuildJob.parse(implicit | options | {"data": FRAME})


def _plain(value: Any) -> Any:
    """A grid may hold NumPy's numbers, which cannot be saved as JSON."""
    return value.item() if isinstance(value, np.generic) else value


@contextmanager
def errors_naming_params() -> Iterator[None]:
    """Our messages name the command line's options. Here the user needs the Params."""
    names = {f"--{option.replace('_', '-')}": name for name, option in (COLUMNS | OPTIONS).items()}
    try:
        yield
    except RecsysError as error:
        error.args = (re.sub(r"--[a-z0-9-]+", lambda flag: names.get(flag[0], flag[0]), str(error)),)
        raise


_USUAL = "If unset, the column that has a usual name."
ModelParams.declare("userCol", "user", f"The column of user ids: integers or text. {_USUAL}")
ModelParams.declare("itemCol", "item", f"The column of item ids: integers or text. {_USUAL}")
ModelParams.declare("ratingCol", "rating", f"The column of ratings or counts, or '' for none. {_USUAL}")
ModelParams.declare("predictionCol", "prediction", "The added column of predicted ratings.")
ModelParams.declare("scoreCol", "score", "The added column of scores to rank by.")
ModelParams.declare("rankCol", "", "If set, an added column: the item's rank in the user's own top 100.")
ModelParams.declare("coldStartStrategy", "nan", "nan or drop. It has no effect, since no prediction is NaN.")
EstimatorParams.declare("timeCol", None, f"The column of times, or '' for none. {_USUAL}")
EstimatorParams.declare("eventCol", None, f"The column of event types, or '' for none. {_USUAL}")
EstimatorParams.declare("titleCol", None, f"The column of titles, or '' for none. {_USUAL}")
EstimatorParams.declare("implicitPrefs", False, "Whether the ratings are counts, such as plays.")
for _name, _option in OPTIONS.items():
    _field = BuildJob.model_fields[_option]
    EstimatorParams.declare(_name, _field.default, _field.description)
