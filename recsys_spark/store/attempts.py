"""Jobs that have published nothing: those that failed, were killed, or are still running.

A job leaves a record when it starts, and removes it when it succeeds. A failure adds its cause.
"""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from recsys_spark.engine.owners import OWNER_ID, is_abandoned, new_owner_id, started_at
from recsys_spark.errors import ModelError, RecsysError, interrupt_behind
from recsys_spark.store.folders import Folder, explained, is_data_file

ATTEMPTS = "attempts"
RECORD_NAME = re.compile(rf"(?P<id>{OWNER_ID})\.(started|failed)\.json")
MOST_KEPT = 20
LONGEST_CAUSE = 1000
KILLED = "It ended without a message: it was killed, or its machine ran out of memory or disk space."


@dataclass(frozen=True)
class Attempt:
    run_id: str
    job: str
    started_at: str
    status: str  # failed, killed or running
    cause: str | None
    seconds: float | None


@contextmanager
def recorded(folder: Folder, job: str) -> Iterator[None]:
    """Record the job while it runs, and its cause if it fails. A failure to write the record is ignored."""
    run_id, started = new_owner_id(), time.monotonic()
    marker = f"{ATTEMPTS}/{run_id}.started.json"
    if folder.can_delete:
        with suppress(OSError):
            folder.put(marker, json.dumps({"job": job}))
    try:
        yield
    except BaseException as error:
        record = {"job": job, "cause": _cause(error), "seconds": round(time.monotonic() - started, 2)}
        with suppress(Exception):  # the session may be what failed
            folder.put(f"{ATTEMPTS}/{run_id}.failed.json", json.dumps(record))
            _remove(folder, marker)
        raise
    _remove(folder, marker)


def attempts(folder: Folder) -> list[Attempt]:
    """Newest first."""
    found = []
    for run_id, paths in _records(folder).items():
        with suppress(OSError, ValueError, KeyError), folder.open(min(paths)) as file:  # "failed" sorts first
            record = json.loads(file.read())
            status = "failed" if "cause" in record else "killed" if is_abandoned(run_id) else "running"
            cause = KILLED if status == "killed" else record.get("cause")
            began = started_at(run_id).isoformat(timespec="seconds")
            found.append(Attempt(run_id, record["job"], began, status, cause, record.get("seconds")))
    return found


def prune_attempts(folder: Folder) -> None:
    for paths in list(_records(folder).values())[MOST_KEPT:]:
        for path in paths:
            folder.delete("/".join(path.split("/")[:2]))  # Spark Connect writes a record as a folder
    folder.delete_if_empty(ATTEMPTS)


def _records(folder: Folder) -> dict[str, list[str]]:
    """The paths of each attempt's records, newest first."""
    records: dict[str, list[str]] = {}
    with explained("list", folder.uri):
        for path in sorted(filter(is_data_file, folder.files(ATTEMPTS)), reverse=True):
            if name := RECORD_NAME.fullmatch(path.partition("/")[0]):
                records.setdefault(name["id"], []).append(f"{ATTEMPTS}/{path}")
    return records


def _remove(folder: Folder, marker: str) -> None:
    if folder.can_delete:
        with suppress(OSError, ModelError):
            folder.delete(marker)
            prune_attempts(folder)


def _cause(error: BaseException) -> str:
    if interrupt := interrupt_behind(error):
        return f"It was stopped by {str(interrupt) or 'an interrupt'}."
    # Spark's messages run to pages of stack frames, which are indented.
    lines = [line for line in str(error).splitlines() if line.strip()]
    if not isinstance(error, RecsysError):
        lines = [f"{type(error).__name__}:", *(line for line in lines if not line[0].isspace())]
    return " ".join(lines)[:LONGEST_CAUSE]
