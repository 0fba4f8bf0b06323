"""Going back: a rollback adds a manifest that names an earlier run's tables."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from recsys_spark.errors import ModelError
from recsys_spark.store import catalog
from recsys_spark.store.folders import explained
from recsys_spark.store.manifest import Manifest
from recsys_spark.store.publish import add_manifest
from recsys_spark.store.runs import StoredRun, published_runs

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def roll_back(current: StoredRun, to: int | None = None, spark: SparkSession | None = None) -> StoredRun:
    """Make run `to` current: by default the newest whole run from before the current tables were made.

    With a session, the views of `--table-prefix` follow.
    """
    folder = current.folder
    with explained("roll back", folder.uri), folder.locked():
        runs = list(published_runs(folder))
        target = (_run_before(runs) if to is None else _numbered(runs, to)).manifest
        prefix = runs[0].manifest.table_prefix or target.table_prefix
        restored = add_manifest(folder, replace(target, restores=_first_number(target), table_prefix=prefix))
    if spark is not None:
        catalog.point_views(spark, restored)
    return restored


def _first_number(manifest: Manifest) -> int:
    return manifest.restores or manifest.number


def _run_before(runs: list[StoredRun]) -> StoredRun:
    # Counting from where the current tables first appeared keeps a second rollback from undoing the first.
    now = _first_number(runs[0].manifest)
    for run in runs[1:]:
        if run.manifest.number < now and all(map(run.is_whole, run.manifest.tables)):
            return run
    raise ModelError("There is no earlier run to go back to. `recsys-spark runs` lists those that are kept.")


def _numbered(runs: list[StoredRun], number: int) -> StoredRun:
    for run in runs:
        if run.manifest.number == number:
            return run
    kept = ", ".join(str(run.manifest.number) for run in runs)
    raise ModelError(f"There is no run {number}. These are kept: {kept}.")
