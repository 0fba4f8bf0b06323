"""What a job reads when --data is left out."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

from recsys_spark.data import locate
from recsys_spark.engine.platform import is_local
from recsys_spark.errors import SettingsError
from recsys_spark.settings.input import NONE, InputSettings
from recsys_spark.settings.jobs import ContentJob, Job
from recsys_spark.store.runs import StoredRun

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)


def with_default_input(spark: SparkSession, settings: Job, model: StoredRun | None) -> Job:
    """The input that the model was built from. With no model and no catalog, the sample."""
    if settings.data:
        return settings
    if model and not _is_other_input(spark, settings, model):
        given = settings.model_dump(include=settings.model_fields_set)
        return settings.model_copy(update={k: v for k, v in _input_of(model).items() if k not in given})
    if settings.items not in (None, NONE):
        return settings
    if not is_local(spark):
        raise SettingsError(f"--data is required: {settings.out} holds no model to take the input from.")
    log.info("No --data, so this uses the built-in sample: real films with simulated ratings.")
    return settings.model_copy(update={"data": locate.SAMPLE})


def _is_other_input(spark: SparkSession, settings: Job, model: StoredRun) -> bool:
    """Whether --items starts afresh, rather than giving the model's ratings a catalog."""
    if settings.items in (None, NONE):
        return False
    catalog = model.manifest.origin.get("catalog")
    if model.manifest.simulated or not catalog:
        return model.manifest.simulated
    is_table = settings.items.startswith(locate.TABLE)
    name = settings.items if is_table else locate.locate(spark, settings.items, "--items").name
    return isinstance(settings, ContentJob) and name != catalog["data"]


def _input_of(model: StoredRun) -> dict[str, Any]:
    ratings, catalog = (model.manifest.origin.get(part) or {} for part in ("ratings", "catalog"))
    options = {key: value for key, value in (catalog | ratings).items() if key in InputSettings.model_fields}
    items = catalog.get("data", NONE)
    return options | {"data": ratings.get("data"), "items": None if items == ratings.get("data") else items}
