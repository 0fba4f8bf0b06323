"""Size and tune a Spark that runs on this machine, so that nobody needs a Spark flag."""

import os
import sys
from pathlib import Path

import loky
import psutil

from recsys_spark.engine.java import require_java

GIB = 2**30
CONTAINER_MEMORY_LIMITS = [
    Path("/sys/fs/cgroup", name) for name in ("memory.max", "memory/memory.limit_in_bytes")
]


def driver_memory() -> str:
    """The JVM's heap: a third of the machine, which leaves the rest to the Python tasks."""
    return f"{max(1, min(_machine_memory() // 3 // GIB, 31))}g"


def local_options(task_memory_mb: float) -> dict[str, str]:
    require_java()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    cores = loky.cpu_count()  # within a container's CPU quota
    cores = max(1, min(cores, int(_machine_memory() / 2 / (task_memory_mb * 2**20))))
    return {
        "spark.master": f"local[{cores}]",
        "spark.driver.memory": driver_memory(),
        "spark.driver.maxResultSize": "0",
        "spark.sql.shuffle.partitions": str(4 * cores),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }


def _machine_memory() -> int:
    limits = [file.read_text().strip() for file in CONTAINER_MEMORY_LIMITS if file.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit != "max")])
