"""What each platform allows: classic Spark, Spark Connect, Databricks and serverless."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

from recsys_spark.errors import PlatformError

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import DataFrame, SparkSession


def refuse_windows() -> None:
    """Publishing to a local disk needs POSIX file locks."""
    if sys.platform == "win32":
        raise PlatformError(
            "recsys-spark cannot write a model on Windows. Run it under WSL, or on a cluster."
        )


def on_databricks() -> bool:
    return "DATABRICKS_RUNTIME_VERSION" in os.environ or is_serverless()


def is_serverless() -> bool:
    return "IS_SERVERLESS" in os.environ


def spark_context(spark: SparkSession) -> SparkContext | None:
    """None on Spark Connect and on Databricks' standard and serverless compute."""
    try:
        return spark.sparkContext
    except Exception:  # each platform raises a class of its own
        return None


def read_conf(spark: SparkSession, key: str) -> str | None:
    """None if the key is unset, or the platform forbids reading it."""
    try:
        return spark.conf.get(key, None)
    except Exception:
        return None


def runs_in_one_jvm(context: SparkContext) -> bool:
    return str(context.master).partition("[")[0] == "local"


def is_local(spark: SparkSession) -> bool:
    """Whether tasks run on this machine, so that they see the same files as this process."""
    context = spark_context(spark)
    return context is not None and runs_in_one_jvm(context) and not on_databricks()


def try_persist(frame: DataFrame) -> bool:
    """Cache `frame` on the executors. False where that is forbidden, as on serverless compute."""
    try:
        frame.persist()
    except Exception:
        return False
    return True
