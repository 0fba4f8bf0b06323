"""Zips are unpacked before they are read, because a zip cannot be split among tasks."""

import logging
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from recsys_spark.engine import scratch
from recsys_spark.errors import DataError

log = logging.getLogger(__name__)


def unpack_for_now(fetch: Callable[[], pa.NativeFile], name: str, version: str) -> Path:
    """The user's own zip, in a folder that goes when the job ends."""
    folder = scratch.folder_in_scope(version)
    if not any(folder.iterdir()):
        log.info("Unpacking %s", name)
        with _explained(name), zipfile.ZipFile(fetch()) as opened:
            opened.extractall(folder)
    return folder


def unpack_download(archive: Path, version: str) -> Path:
    """A downloaded zip, in a folder that stays beside it."""
    folder = archive.with_name(f"{archive.stem}-{version}")
    with _explained(str(archive)), zipfile.ZipFile(archive) as opened:
        sizes = {
            folder / entry.filename: entry.file_size for entry in opened.infolist() if not entry.is_dir()
        }
        if all(file.is_file() and file.stat().st_size == size for file, size in sizes.items()):
            return folder
        for outdated in archive.parent.glob(f"{archive.stem}-{'[0-9a-f]' * len(version)}"):
            scratch.remove(outdated)
        log.info("Unpacking %s", archive)
        with scratch.temporary_folder(archive.parent) as draft:
            try:
                opened.extractall(draft)
            except (zipfile.BadZipFile, zlib.error):
                archive.unlink()
                raise DataError(f"{archive} was damaged and has been removed. Run the job again.") from None
            if not folder.exists():  # another job may have finished first
                draft.rename(folder)
    return folder


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except (zipfile.BadZipFile, zlib.error, RuntimeError, OSError, ValueError) as error:
        raise DataError(f"Cannot unpack {name}: {error}. Unpack it yourself, and pass the folder.") from None
