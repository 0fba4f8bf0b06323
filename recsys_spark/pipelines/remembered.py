"""What a job takes from the model in --out: with no --data, its input and its options.

A manifest's `options` holds what was given, in groups: `input`, and one for each job that publishes.
"""

from __future__ import annotations

import glob
import logging
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from recsys_spark.engine.platform import is_local
from recsys_spark.engine.storage import local_path
from recsys_spark.errors import SettingsError
from recsys_spark.inputs import locate
from recsys_spark.pipelines.migration import options_of
from recsys_spark.settings.base import flag
from recsys_spark.settings.input import NONE, InputSettings
from recsys_spark.settings.jobs import Job
from recsys_spark.store.manifest import Options
from recsys_spark.store.runs import StoredRun

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

J = TypeVar("J", bound=Job)
J_co = TypeVar("J_co", bound=Job, covariant=True)

INPUT = "input"
TABLE_GROUPS = ("neighbors", "content", "user-neighbors")  # jobs that make one table
PATHS = ("data", "items", "scratch", "only")
RUNTIME_OPTIONS = ("table_prefix", "task_memory", "scratch")
NOT_INHERITED = {"evaluate": ["algorithm"], "report": ["min_ratings"]}  # they differ in `build`
# exclusions.py remembers --exclude and --item-where, and --keep-runs is taken from the last run.
NOT_REMEMBERED = ("out", "fresh", "accept_changes", "verbose", "of", "exclude", "item_where", "keep_runs")


@dataclass(frozen=True)
class JobRequest(Generic[J_co]):
    job: str
    given: J_co
    settings: J_co  # with what is remembered
    remembered: dict[str, Any]  # the options that were not given
    model: StoredRun | None  # the one in --out when the job began
    continues: bool  # whether the job reads that model's source, so that its exclusions still apply
    options: Options  # for the new manifest

    def log_remembered(self, with_input: bool) -> None:
        shown = {
            k: v for k, v in self.remembered.items() if with_input or k not in InputSettings.model_fields
        }
        if self.model and shown:
            words = (word for name, value in shown.items() for word in (flag(name), _as_typed(value)))
            log.info(
                "As in build %d: %s (--fresh starts afresh)", self.model.manifest.build, shlex.join(words)
            )


def make_request(spark: SparkSession, job: str, given: J, model: StoredRun | None) -> JobRequest[J]:
    typed = given.model_dump(mode="json", exclude_unset=True, by_alias=True)
    group = "user-neighbors" if typed.get("of") == "users" else job
    stored = options_of(model) if model else {}
    repeats = model is not None and not given.data and not _names_another_catalog(spark, job, given, model)
    continues = not given.fresh and (repeats or _is_same_data(given, model, stored))

    remembered: dict[str, Any] = {}
    if repeats and given.fresh:
        remembered = {name: value for name, value in stored[INPUT].items() if name in ("data", "items")}
    elif repeats:
        remembered = stored[INPUT] | _options_for(group, typed, stored)
    if model and (keep := model.manifest.settings["keep_runs"]) != Job.model_fields["keep_runs"].default:
        remembered["keep_runs"] = keep  # forgetting it would delete builds
    remembered = {k: v for k, v in remembered.items() if k in type(given).model_fields and k not in typed}

    values = remembered | typed
    if not values.get("data") and values.get("items") in (None, NONE):
        values["data"] = _sample(spark, given)
    settings = type(given).parse(values)
    options = _to_store(
        group, typed if group == "recommend-all" else values, values, stored if continues else {}
    )
    return JobRequest(job, given, settings, remembered, model, continues, options)


def _options_for(group: str, typed: dict[str, Any], stored: Options) -> dict[str, Any]:
    built = stored.get("build")
    if group in TABLE_GROUPS:
        # A job that is given options of its own does not inherit those of its last run.
        is_repeat = not (typed.keys() - Job.model_fields.keys() - {"of"}) and "min_mean" not in typed
        own = stored.get(group, {})
        # With --of users, options such as --min-ratings mean something else.
        shared = _runtime_options(built or {}) if group == "user-neighbors" else built or {}
        return shared | (own if is_repeat else _runtime_options(own))
    if built is None:
        built = stored.get("content", {}) | stored.get("neighbors", {})
    left_out = ("min_mean", *NOT_INHERITED.get(group, ()))  # a table job's --min-mean is for its table
    return {name: value for name, value in built.items() if name not in left_out}


def _to_store(group: str, own: dict[str, Any], values: dict[str, Any], carried: Options) -> Options:
    own = {k: v for k, v in own.items() if k not in (*NOT_REMEMBERED, *InputSettings.model_fields)}
    if own.get("measure") == "euclidean":  # its defaults must not carry over to another measure
        own = {k: v for k, v in own.items() if k not in ("shrinkage", "min_support") or v != 0}
    if group not in TABLE_GROUPS:
        own.pop("min_mean", None)
    if group == "build":
        carried = {name: options for name, options in carried.items() if name not in TABLE_GROUPS}
    of_input = {name: value for name, value in values.items() if name in InputSettings.model_fields}
    return carried | {INPUT: _with_absolute_paths(of_input), group: _with_absolute_paths(own)}


def absolute(location: str) -> str:
    """The same file from any working directory. A link stays a link, as it may point elsewhere tomorrow."""
    path = Path(location).expanduser()
    is_here = location not in (locate.SAMPLE, NONE) and (path.exists() or glob.glob(str(path)))  # noqa: PTH207
    return str(path.absolute()) if is_here else location


def _with_absolute_paths(options: dict[str, Any]) -> dict[str, Any]:
    return {name: absolute(value) if value and name in PATHS else value for name, value in options.items()}


def _runtime_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in RUNTIME_OPTIONS}


def _is_same_data(given: Job, model: StoredRun | None, stored: Options) -> bool:
    if not model or not (named := given.data or given.items):
        return False
    known = {model.manifest.source.get("data"), stored[INPUT].get("data" if given.data else "items")}
    return bool(known & {absolute(named), named.rstrip("/"), str(local_path(named))})


def _names_another_catalog(spark: SparkSession, job: str, given: Job, model: StoredRun) -> bool:
    """Whether --items starts afresh, rather than giving the model's ratings a catalog."""
    if given.items in (None, NONE):
        return False
    catalog = model.manifest.origin.get("catalog")
    if model.manifest.simulated or not catalog:
        return model.manifest.simulated
    is_table = given.items.startswith(locate.TABLE)
    name = given.items if is_table else locate.locate(spark, given.items, "--items").name
    return job == "content" and name != catalog["data"]


def _sample(spark: SparkSession, given: Job) -> str:
    if not is_local(spark):
        raise SettingsError(f"--data is required: {given.out} holds no model to take the input from.")
    log.info("No --data, so this uses the built-in sample: real films with simulated ratings.")
    return locate.SAMPLE


def _as_typed(value: object) -> str:
    return ",".join(value) if isinstance(value, list) else str(value)
