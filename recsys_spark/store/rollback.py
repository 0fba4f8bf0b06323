"""Going back: a rollback adds a manifest that names an earlier run's tables."""

from dataclasses import replace

from recsys_spark.errors import ModelError
from recsys_spark.store.folders import Folder, explained
from recsys_spark.store.manifest import Manifest
from recsys_spark.store.publish import add_manifest
from recsys_spark.store.runs import StoredRun, published_runs


def roll_back(folder: Folder, to: int | None = None) -> StoredRun:
    """Make run `to` current: by default the newest whole run from before the current tables were made."""
    with explained("roll back", folder.uri), folder.locked():
        runs = list(published_runs(folder))
        target = _run_before(runs) if to is None else _numbered(runs, to)
        return add_manifest(folder, replace(target.manifest, restores=_first_number(target.manifest)))


def _first_number(manifest: Manifest) -> int:
    return manifest.restores or manifest.number


def _run_before(runs: list[StoredRun]) -> StoredRun:
    # After 1, 2, 3 = rollback to 1, then 4: the run before 4 is 3, and the one before 3 is neither 2 nor 1.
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
