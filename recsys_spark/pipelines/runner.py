"""Around every job: its remembered options, a record if it fails, and another try after a conflict."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, TypeVar

from recsys_spark.engine import scratch
from recsys_spark.engine.platform import is_local
from recsys_spark.errors import ConflictError
from recsys_spark.pipelines.remembered import JobRequest, make_request
from recsys_spark.settings.jobs import Job
from recsys_spark.store.attempts import recorded
from recsys_spark.store.folders import explained, open_folder
from recsys_spark.store.runs import published_runs

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

J = TypeVar("J", bound=Job)
R = TypeVar("R")

MOST_TRIES = 3
PUBLISHING_JOBS = ("build", "neighbors", "content", "recommend-all")


def job(name: str) -> Callable[[Callable[[SparkSession, JobRequest[J]], R]], Callable[[SparkSession, J], R]]:
    """Decorates a job's `run`, which gets a JobRequest. Callers pass the options that the user gave."""

    def decorate(work: Callable[[SparkSession, JobRequest[J]], R]) -> Callable[[SparkSession, J], R]:
        return lambda spark, given: _run(spark, name, given, work)

    return decorate


def _run(spark: SparkSession, name: str, given: J, work: Callable[[SparkSession, JobRequest[J]], R]) -> R:
    with explained("open", given.out):
        folder = open_folder(given.out, spark)
    model = next(published_runs(folder), None)
    with recorded(folder, name) if model or name in PUBLISHING_JOBS else nullcontext(), scratch.scope():
        for _ in range(MOST_TRIES):
            request = make_request(spark, name, given, model)
            _clear_shared_scratch(spark, request.settings.scratch)
            try:
                return work(spark, request)
            except ConflictError as error:
                log.warning("%s Starting again from the new model.", error)
                model = next(published_runs(folder), None)
        raise ConflictError(f"Other jobs changed {folder.uri} each time that this one ran. Run it again.")


def _clear_shared_scratch(spark: SparkSession, location: str | None) -> None:
    """What killed jobs left in a cluster's --scratch. Local folders are cleared when one is made."""
    if location and not is_local(spark):
        with suppress(OSError):
            folder = open_folder(location, spark)
            for name in filter(scratch.is_left_over, folder.subfolders("") if folder.can_delete else ()):
                folder.delete(name)
