"""Checksums and expiry for the caches on disk. A damaged entry is made again."""

import os
import shutil
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

UNUSED_SECONDS = 30 * 86_400


def checksum(files: Iterable[Path]) -> str:
    crc = 0
    for path in sorted(files):
        with path.open("rb") as file:
            while chunk := file.read(2**20):
                crc = zlib.crc32(chunk, crc)
    return f"{crc:08x}"


def mark_used(entry: Path) -> None:
    with suppress(OSError):
        os.utime(entry)


def remove_unused(cache: Path) -> None:
    """Entries for other versions of the code, and the drafts of killed processes."""
    with suppress(OSError):
        for entry in cache.iterdir():
            if time.time() - entry.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
