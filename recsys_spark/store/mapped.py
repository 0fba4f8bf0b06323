"""Arrays derived from a run's tables, kept in the user's cache folder and memory-mapped.

Parquet must be decoded before use. Doing that once per table lets a server start quickly, keeps the arrays
out of its own memory, and lets several workers share them.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs
import pyarrow as pa

from recsys_spark.engine import caches
from recsys_spark.store.runs import StoredRun

CACHE_BYTES = 2 * 1024**3

Arrays = dict[str, np.ndarray]


def mapped(run: StoredRun, label: str, tables: Iterable[str], derive: Callable[[], Arrays]) -> Arrays:
    """The read-only numeric arrays that `derive` computes from `tables` and from nothing else.

    Change `label` whenever `derive` changes. The arrays outlive both the run and their cache entry.
    """
    sources = [(name, run.manifest.tables[name].run_id, run.manifest.tables[name].files) for name in tables]
    entry = _cache_folder() / f"{label}-{hashlib.sha256(repr(sources).encode()).hexdigest()[:20]}"
    with suppress(OSError, ValueError, EOFError):
        return _load(entry)
    arrays = derive()
    with suppress(OSError, ValueError, EOFError):  # with no room for a cache, the arrays stay in memory
        _save(entry, arrays)
        arrays = _load(entry)
    pa.default_memory_pool().release_unused()  # Arrow would keep what decoding took
    return arrays


def _cache_folder() -> Path:
    return platformdirs.user_cache_path("recsys-spark") / "arrays"


def _load(entry: Path) -> Arrays:
    files = list(entry.glob("*.npy"))
    if (entry / "checksum").read_text() != caches.checksum(files):
        raise ValueError(f"{entry} is damaged")
    caches.mark_used(entry)
    # A plain view, because slicing an np.memmap costs several times as much.
    return {file.stem: np.asarray(np.load(file, mmap_mode="r")) for file in files}


def _save(entry: Path, arrays: Arrays) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(entry, ignore_errors=True)
    _make_room(entry.parent, CACHE_BYTES - sum(array.nbytes for array in arrays.values()))
    with tempfile.TemporaryDirectory(dir=entry.parent) as draft:
        for name, array in arrays.items():
            np.save(Path(draft, f"{name}.npy"), array, allow_pickle=False)
        Path(draft, "checksum").write_text(caches.checksum(Path(draft).glob("*.npy")))
        Path(draft).rename(entry)


def _make_room(cache: Path, allowed: int) -> None:
    """Evict the entries that were used longest ago."""
    for entry in sorted(cache.iterdir(), key=lambda entry: entry.stat().st_mtime, reverse=True):
        allowed -= sum(file.stat().st_size for file in entry.iterdir())
        if allowed < 0:
            shutil.rmtree(entry, ignore_errors=True)
