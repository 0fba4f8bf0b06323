"""Join the Spark session that exists, or start one."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

from recsys_spark.errors import PlatformError
from recsys_spark.runtime.local import local_options
from recsys_spark.runtime.platform import on_databricks, spark_context
from recsys_spark.runtime.quick_start import quick_start_options, start_workers
from recsys_spark.settings.runtime import RuntimeSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@contextmanager
def spark_session(
    settings: RuntimeSettings | None = None, meanwhile: Callable[[], object] | None = None
) -> Iterator[SparkSession]:
    """A session that is stopped afterwards only if it was made here. `meanwhile` runs while Java starts."""
    settings = settings or RuntimeSettings()
    _find_pyspark()
    from pyspark.sql import SparkSession

    existing = SparkSession.getActiveSession() or SparkSession._instantiatedSession
    if existing or on_databricks():
        yield existing or SparkSession.builder.getOrCreate()
        return

    builder = SparkSession.builder.appName("recsys-spark")
    provided = "PYSPARK_GATEWAY_PORT" in os.environ or "SPARK_REMOTE" in os.environ  # spark-submit, Connect
    if not provided:
        builder = builder.config(
            map=dict(local_options(settings.task_memory, settings.verbose) | quick_start_options(settings))
        )
    with ThreadPoolExecutor(1) as background:
        if meanwhile:
            background.submit(meanwhile)
        spark = builder.getOrCreate()
    if not provided:
        start_workers(spark)
    elif not settings.verbose and (context := spark_context(spark)):
        context.setLogLevel("WARN")
    try:
        yield spark
    finally:
        spark.stop()


def _find_pyspark() -> None:
    if importlib.util.find_spec("pyspark"):
        return
    import findspark

    try:
        findspark.init()
    except ValueError:
        raise PlatformError("Spark was not found. Run `pip install pyspark`, or set SPARK_HOME.") from None
