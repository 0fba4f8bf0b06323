"""Going back: a rollback adds a manifest that names an earlier run's tables."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from recsys_spark.store import catalog
from recsys_spark.store.folders import explained
from recsys_spark.store.publish import add_manifest
from recsys_spark.store.runs import StoredRun, build_before, numbered_run, published_runs

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def roll_back(current: StoredRun, to: int | None = None, spark: SparkSession | None = None) -> StoredRun:
    """Make run `to` current: by default the last run of the build before.

    With a session, the views of `--table-prefix` follow.
    """
    folder = current.folder
    with explained("roll back", folder.uri), folder.locked():
        runs = list(published_runs(folder))
        target = (build_before(runs, runs[0]) if to is None else numbered_run(runs, to)).manifest
        prefix = runs[0].manifest.table_prefix or target.table_prefix
        restores = target.restores or target.number
        restored = add_manifest(folder, replace(target, restores=restores, table_prefix=prefix))
    if spark is not None:
        catalog.point_views(spark, restored)
    return restored
