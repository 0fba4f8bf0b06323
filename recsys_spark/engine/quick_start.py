"""Make a local Spark start in a few seconds. For most jobs the JVM only schedules Python tasks."""

from __future__ import annotations

import atexit
import hashlib
import logging
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from recsys_spark.engine import caches
from recsys_spark.engine.java import require_java
from recsys_spark.engine.versions import has_tested_internals
from recsys_spark.settings.runtime import RuntimeSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)


def quick_start_options(settings: RuntimeSettings, java_options: list[str]) -> dict[str, str]:
    java_options = [
        *java_options,
        "-XX:+UseParallelGC",
        "-Xmn256m",
        "-XX:MetaspaceSize=256m",
        "-XX:-UsePerfData",
    ]
    java_options.append("-Xss16m")  # ALS deserializes its lineage recursively, which overflows the usual 1 MB
    if not settings.computes_in_the_jvm:  # the optimizing compiler costs more CPU time than it saves
        java_options.append("-XX:TieredStopAtLevel=1")
    if not has_tested_internals("pyspark"):
        return {"spark.driver.extraJavaOptions": " ".join(java_options)}
    options = {"spark.driver.extraJavaOptions": " ".join([*java_options, *_class_archive_options()])}
    # Elsewhere it is not safe to fork once libraries are loaded, and another Python may lack the package.
    if sys.platform == "linux" and os.environ.get("PYSPARK_PYTHON") == sys.executable:
        options["spark.python.daemon.module"] = "recsys_spark.engine.daemon"
    return options


def start_workers(spark: SparkSession) -> None:
    """Have Python workers load their libraries while the driver looks at the input."""
    context = spark.sparkContext

    def wake() -> None:
        with suppress(Exception):  # the job's own first task reports what is wrong
            context.parallelize([], 1).count()

    threading.Thread(target=wake, daemon=True).start()


def _class_archive_options() -> list[str]:
    """Class-data sharing: the first run saves the classes that it loaded, and later runs map them."""
    import pyspark

    java, home = require_java(), os.environ.get("SPARK_HOME") or pyspark.__file__
    folder = user_cache_path("recsys-spark") / "java"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        installed = f"{java} {home} {Path(home).stat().st_mtime}"
    except OSError:
        return []
    key = hashlib.sha256(installed.encode()).hexdigest()[:16]
    if java.major < 17 or '"' in str(folder) or not os.access(folder, os.W_OK):
        return []
    quiet = "-Xlog:disable"  # an archive that does not fit is only ignored
    if archive := _whole_archive(folder, key):
        return [quiet, f'"-XX:SharedArchiveFile={archive}"']
    log.info(
        "This first run takes about half a minute longer: it compiles kernels, and caches Java's classes."
    )
    caches.remove_unused(folder)
    draft = folder / f"{key}.{os.getpid()}"
    atexit.register(_keep_archive, draft)
    return [quiet, f'"-XX:ArchiveClassesAtExit={draft}"']


def _whole_archive(folder: Path, key: str) -> Path | None:
    """A damaged archive would crash the JVM, so an archive's name ends with its checksum."""
    for archive in folder.glob(f"{key}-*.jsa"):
        with suppress(OSError):
            if archive.stem == f"{key}-{caches.checksum([archive])}":
                caches.mark_used(archive)
                return archive
            archive.unlink()
    return None


def _keep_archive(draft: Path) -> None:
    """The JVM writes the archive as it exits. It gets its name only once it is whole."""
    from pyspark import SparkContext

    if jvm := getattr(SparkContext._gateway, "proc", None):
        print("Saving Java's classes, so that later runs start sooner.", file=sys.stderr)  # logging has ended
        jvm.stdin.close()
        with suppress(OSError):
            if jvm.wait() == 0 and not _whole_archive(draft.parent, draft.stem):
                draft.replace(draft.with_name(f"{draft.stem}-{caches.checksum([draft])}.jsa"))
            draft.unlink()
