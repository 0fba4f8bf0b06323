"""Join the Spark session that exists, or start one."""

from __future__ import annotations

import importlib.util
import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from recsys_spark.engine import scratch
from recsys_spark.engine.local import local_options
from recsys_spark.engine.platform import on_databricks, spark_context
from recsys_spark.engine.quick_start import quick_start_options, start_workers
from recsys_spark.engine.submitted import submitted_options
from recsys_spark.engine.versions import has_tested_internals
from recsys_spark.errors import PlatformError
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
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    try:
        existing = SparkSession.active()
    except PySparkRuntimeError:
        existing = None
    if existing or on_databricks():
        yield existing or SparkSession.builder.getOrCreate()
        return

    builder = SparkSession.builder.appName("recsys-spark")
    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    with ThreadPoolExecutor(1) as background:
        if meanwhile:
            background.submit(meanwhile)
        if "SPARK_REMOTE" in os.environ:
            spark = builder.getOrCreate()
        elif is_submitted:
            spark = _start_submitted(builder, settings)
        else:
            spark = _start_local(builder, settings)
    try:
        yield spark
    finally:
        if not is_submitted:  # spark-submit stops it on exit, and sooner
            spark.stop()


def _start_submitted(builder: SparkSession.Builder, settings: RuntimeSettings) -> SparkSession:
    from pyspark import SparkConf, SparkContext

    if has_tested_internals("pyspark"):
        SparkContext._ensure_initialized()  # until then, a SparkConf lacks what spark-submit was given
        builder = builder.config(map=dict(submitted_options(dict(SparkConf().getAll()))))
    spark = builder.getOrCreate()
    if not settings.verbose and (context := spark_context(spark)):
        context.setLogLevel("WARN")
    return spark


def _start_local(builder: SparkSession.Builder, settings: RuntimeSettings) -> SparkSession:
    folder = scratch.new_folder(settings.scratch)  # for Spark's temporary files, to be cleared like ours
    java_options = [] if '"' in str(folder) else [f'"-Djava.io.tmpdir={folder}"']
    options = local_options(settings.task_memory) | quick_start_options(settings, java_options)
    with nullcontext() if settings.verbose else _java_log_hidden():
        spark = builder.config(map=dict(options)).getOrCreate()
    start_workers(spark)
    return spark


@contextmanager
def _java_log_hidden() -> Iterator[None]:
    """A JVM that starts in this block inherits a file as its standard error, shown only if it fails."""
    with tempfile.TemporaryFile("w+", errors="replace") as java_log:
        stderr = os.dup(2)
        os.dup2(java_log.fileno(), 2)
        try:
            yield
        except Exception as error:
            java_log.seek(0)
            raise PlatformError(f"Spark did not start: {error}\n{java_log.read(4000)}") from error
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def _find_pyspark() -> None:
    if importlib.util.find_spec("pyspark"):
        return
    import findspark

    try:
        findspark.init()
    except ValueError:
        raise PlatformError("Spark was not found. Run `pip install pyspark`, or set SPARK_HOME.") from None
