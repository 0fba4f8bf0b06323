"""Removing old runs, and the files that killed jobs left.

Only paths that a job made are ever deleted, so the folder may hold the user's files too.
"""

import logging
import re

from recsys_spark import hints
from recsys_spark.engine.owners import OWNER_ID, is_abandoned
from recsys_spark.errors import ModelError
from recsys_spark.store import builds
from recsys_spark.store.folders import Folder
from recsys_spark.store.manifest import MANIFESTS, RUNS, Manifest
from recsys_spark.store.runs import published_runs

log = logging.getLogger(__name__)


def prune(folder: Folder, keep: int | None) -> None:
    """Keep the newest `keep` builds (None: all) and their tables. A failure here fails no job."""
    try:
        if folder.can_delete:
            _delete_unused(folder, keep)
        elif keep and (unused := _unused_paths(folder, _abandoned_runs(folder), keep)):
            listed = "\n".join(f"  {folder.locate(path)}" for path in unused)
            command = hints.command("runs", "--prune", model=folder.uri)
            log.info("Spark Connect cannot delete files. `%s` removes these:\n%s", command, listed)
    except (OSError, ModelError) as error:
        log.warning("Could not prune %s: %s", folder.uri, error)


def _delete_unused(folder: Folder, keep: int | None) -> None:
    abandoned = _abandoned_runs(folder)
    if not abandoned and keep is None:
        return
    with folder.locked():
        unused = _unused_paths(folder, abandoned, keep)
        for path in unused:
            folder.delete(path)
        for run_folder in {*abandoned, *(path.rpartition("/")[0] for path in unused)}:
            folder.delete_if_empty(run_folder)


def _abandoned_runs(folder: Folder) -> list[str]:
    """Call this before reading the manifests: a build that is found dead cannot add one afterwards."""
    return [f"{RUNS}/{run_id}" for run_id in folder.subfolders(RUNS) if is_abandoned(run_id)]


def _unused_paths(folder: Folder, abandoned: list[str], keep: int | None) -> list[str]:
    """Old manifests, then the table folders that no kept manifest names and no running build owns."""
    manifests = [run.manifest for run in published_runs(folder)]
    kept = builds.newest(manifests, keep) if keep else manifests
    expired = [manifest for manifest in manifests if manifest not in kept]
    drafts = [
        name
        for name in folder.files(MANIFESTS)
        if (draft := re.fullmatch(rf"\.\d+-({OWNER_ID})\.json.*\.draft", name)) and is_abandoned(draft[1])
    ]
    ownerless = {f"{run}/{name}" for run in abandoned for name in folder.subfolders(run)}
    tables = (ownerless | _table_folders(expired)) - _table_folders(kept)
    names = drafts + [manifest.file_name for manifest in expired]
    return [f"{MANIFESTS}/{name}" for name in names] + sorted(tables)


def _table_folders(manifests: list[Manifest]) -> set[str]:
    return {manifest.table_folder(name) for manifest in manifests for name in manifest.tables}
