"""How many tasks can run at once. Work is split into that many tasks; more would shuffle more bytes."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from recsys_spark.engine.platform import is_serverless, read_conf, runs_in_one_jvm, spark_context

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

ELASTIC_CORES = 16  # at least, for a cluster that grows on demand and states no limit
NO_LIMIT = 10_000  # executors; Spark's default for "no limit" is 2^31 - 1
START_UP_SECONDS = 60
MOST_CORES = 2**16


def task_slots(spark: SparkSession) -> int:
    context = spark_context(spark)
    if context and runs_in_one_jvm(context):
        return context.defaultParallelism

    def number(key: str) -> int:
        text = read_conf(spark, f"spark.{key}") or ""
        return int(text) if text.isdecimal() else 0

    if given := number("default.parallelism"):
        return given
    executors = number("executor.instances")
    if (read_conf(spark, "spark.dynamicAllocation.enabled") or "").lower() == "true" or is_serverless():
        executors = number("dynamicAllocation.maxExecutors")
        planned = executors * (number("executor.cores") or 1) if 0 < executors < NO_LIMIT else ELASTIC_CORES
    elif context and str(context.master).startswith("spark://"):  # there, executor.instances does not count
        planned = 0
    else:
        planned = executors * (number("executor.cores") or 1)
    cores = max(_registered_cores(spark, wait=not planned), min(planned, number("cores.max") or planned))
    return max(1, cores // (number("task.cpus") or 1))


def _registered_cores(spark: SparkSession, wait: bool) -> int:
    """The cores of the executors that are up. With `wait`, a new application first waits for one."""
    context = spark_context(spark)
    if context is None:  # a range has a partition for each core
        last_row = spark.range(MOST_CORES).where(f"id = {MOST_CORES - 1}")
        return last_row.selectExpr("spark_partition_id()").collect()[0][0] + 1
    if wait and (seconds_left := context.startTime / 1000 + START_UP_SECONDS - time.time()) > 0:
        _wait_for_executors(spark, seconds_left)
    return context.defaultParallelism


def _wait_for_executors(spark: SparkSession, seconds: float) -> None:
    """Wait until the number of executors stops growing. An application's executors start together."""
    one_row = spark.range(0, 1, 1, 1)  # starts Spark SQL while the executors come up
    tracker = spark.sparkContext.statusTracker()
    if not hasattr(tracker, "getExecutorInfos"):  # older Sparks tell only by running a task
        one_row.collect()
        return
    deadline, before = time.monotonic() + seconds, 0
    while time.monotonic() < deadline and not 1 < (now := len(tracker.getExecutorInfos())) == before:
        before = now  # the driver counts as one
        time.sleep(0.15)
