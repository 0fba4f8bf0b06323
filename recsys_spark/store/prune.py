"""Removing old runs and the debris of killed builds.

Only names of our own making are ever deleted, so the folder may hold the user's files too.
"""

import hashlib
import logging
import os
import re
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

from recsys_spark.errors import ModelError
from recsys_spark.store.folders import Folder
from recsys_spark.store.manifest import MANIFESTS, RUN_ID, RUNS, Manifest
from recsys_spark.store.runs import published_runs

log = logging.getLogger(__name__)

LONGEST_BUILD = timedelta(days=2)
TIME_FORMAT = "%Y%m%d_%H%M%S_%f"


def new_run_id() -> str:
    """The id says who owns the run and since when, so a killed build leaves no lease to go stale."""
    return f"{datetime.now(UTC):{TIME_FORMAT}}_{_this_machine()}_{os.getpid()}"


def _this_machine() -> str:
    # Containers may share a host name, yet number their processes apart.
    namespace = Path("/proc/self/ns/pid")
    name = f"{socket.gethostname()} {namespace.stat().st_ino if namespace.exists() else ''}"
    return hashlib.sha256(name.encode()).hexdigest()[:6]


def is_abandoned(run_id: str) -> bool:
    """Whether this is the id of a run that nobody can still be writing."""
    import psutil

    owner = re.fullmatch(RUN_ID, run_id)
    if owner is None:
        return False
    if owner["machine"] != _this_machine():
        started = datetime.strptime(owner["started"], TIME_FORMAT).replace(tzinfo=UTC)
        return datetime.now(UTC) - started > LONGEST_BUILD
    try:
        return psutil.Process(int(owner["process"])).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def prune(folder: Folder, keep: int | None) -> None:
    """Keep the newest `keep` manifests (None: all) and their tables. A failure here fails no job."""
    try:
        if folder.can_delete:
            _delete_unused(folder, keep)
        elif keep and (unused := _unused_paths(folder, _abandoned_runs(folder), keep)):
            listed = "\n".join(f"  {folder.locate(path)}" for path in unused)
            log.info(
                "Spark Connect cannot delete files. `recsys-spark runs --prune` removes these:\n%s", listed
            )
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
            folder.tidy(run_folder)


def _abandoned_runs(folder: Folder) -> list[str]:
    """Call this before reading the manifests: a build that is found dead cannot add one afterwards."""
    return [f"{RUNS}/{run_id}" for run_id in folder.subfolders(RUNS) if is_abandoned(run_id)]


def _unused_paths(folder: Folder, abandoned: list[str], keep: int | None) -> list[str]:
    """Old manifests, then the table folders that no kept manifest names and no running build owns."""
    manifests = [run.manifest for run in published_runs(folder)]
    kept = manifests[:keep]
    expired = manifests[len(kept) :]
    drafts = [
        name
        for name in folder.files(MANIFESTS)
        if (draft := re.fullmatch(rf"\.\d+-({RUN_ID})\.json.*\.draft", name)) and is_abandoned(draft[1])
    ]
    ownerless = {f"{run}/{name}" for run in abandoned for name in folder.subfolders(run)}
    tables = (ownerless | _table_folders(expired)) - _table_folders(kept)
    names = drafts + [manifest.file_name for manifest in expired]
    return [f"{MANIFESTS}/{name}" for name in names] + sorted(tables)


def _table_folders(manifests: list[Manifest]) -> set[str]:
    return {manifest.table_folder(name) for manifest in manifests for name in manifest.tables}
