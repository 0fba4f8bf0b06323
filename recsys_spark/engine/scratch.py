"""Temporary folders. Each is named after its process, so a later job clears what a killed one left."""

import atexit
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from recsys_spark.engine.owners import OWNER_ID, is_abandoned, new_owner_id
from recsys_spark.errors import PlatformError

PREFIX = "recsys-spark-"

_in_scope: ContextVar[dict[str, Path] | None] = ContextVar("scratch folders", default=None)


def new_name() -> str:
    return f"{PREFIX}{new_owner_id()}-{uuid.uuid4().hex[:8]}"


def is_left_over(name: str) -> bool:
    ours = re.fullmatch(rf"{PREFIX}(?P<owner>{OWNER_ID})-[0-9a-f]{{8}}", name)
    return ours is not None and is_abandoned(ours["owner"])


def new_folder(parent: str | Path | None = None) -> Path:
    """A folder that lasts until it is removed or this process ends."""
    try:
        folder = Path(parent or tempfile.gettempdir()).resolve() / new_name()
        for earlier in folder.parent.glob(f"{PREFIX}*"):
            if is_left_over(earlier.name):
                remove(earlier)
        folder.mkdir(mode=0o700, parents=True)
    except OSError as error:
        raise explained(error) from None
    atexit.register(remove, folder)
    return folder


def explained(error: OSError) -> PlatformError:
    return PlatformError(
        f"A file could not be read or written: {error}. If the disk is full, free some space, "
        "or move the job's temporary files with --scratch."
    )


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def temporary_folder(parent: str | Path | None = None) -> Iterator[Path]:
    folder = new_folder(parent)
    try:
        yield folder
    finally:
        remove(folder)


@contextmanager
def scope() -> Iterator[None]:
    """One job, or one call of the library. The folders of `folder_in_scope` go when it ends."""
    folders: dict[str, Path] = {}
    token = _in_scope.set(folders)
    try:
        yield
    finally:
        _in_scope.reset(token)
        for folder in folders.values():
            remove(folder)


def folder_in_scope(key: str) -> Path:
    """The same folder for the same key, until the scope ends."""
    folders = _in_scope.get()
    if folders is None:
        return new_folder()
    if key not in folders:
        folders[key] = new_folder()
    return folders[key]
