"""The decorators that compile kernels with Numba, and the cache of their machine code."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from platformdirs import user_cache_path

from recsys_spark.engine import caches
from recsys_spark.engine.versions import has_tested_internals


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a single-threaded function with Numba, and cache the machine code on disk if possible."""
    return _compile(function)


def kernel_in_place(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so need not count references each time it passes an array."""
    return _compile(function, **({"_nrt": False} if has_tested_internals("numba") else {}))


def kernel_inline(function: Callable[..., Any]) -> Any:
    """A piece of a kernel, compiled into each caller."""
    return numba.njit(function, inline="always")


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    _, package, module = function.__module__.split(".", 2)
    folder = None if numba.config.DISABLE_JIT else _copy_of_sources(package)
    if folder:
        # Numba caches beside a source file. The copy is there also when the package is in a zip, and its
        # path is the same for every application, wherever Spark unpacked the code.
        function.__code__ = function.__code__.replace(co_filename=str(folder / f"{module}.py"))
    if has_tested_internals("numba"):
        options["no_cfunc_wrapper"] = True
    # Division by zero gives inf or NaN, as in NumPy: a test for it would stop loops from vectorizing.
    compiled = numba.njit(function, nogil=True, error_model="numpy", cache=bool(folder), **options)
    if folder:
        compiled.compile = _guarded(compiled, folder, f"{module}.{function.__name__}")
    return compiled


def _guarded(compiled: Any, folder: Path, name: str) -> Callable[[Any], Any]:
    """Load or compile a kernel, one process at a time, and never from files that fail their checksum."""
    compile_, stamp = compiled.compile, folder / f"{name}.checksum"

    def cached() -> list[Path]:
        return list(Path(compiled.stats.cache_path).glob(f"{name}-*.nb[ic]"))

    def compile_in_turn(signature: Any) -> Any:
        # With a full disk the cache fails, and the second call finds what the first one compiled.
        with (
            suppress(OSError),
            FileLock(folder / f"{name}.lock", is_singleton=True).acquire(poll_interval=0.002),
        ):
            known = stamp.read_bytes() if stamp.exists() else None
            if caches.checksum(cached()).encode() != known:
                for file in cached():
                    file.unlink()
            entry_point = compile_(signature)
            if (now := caches.checksum(cached()).encode()) != known:
                stamp.write_bytes(now)
            return entry_point
        return compile_(signature)

    return compile_in_turn


@cache
def _copy_of_sources(package: str) -> Path | None:
    """A folder with a subpackage's modules. None if nothing is writable: each worker then compiles."""
    root = files("recsys_spark")
    texts = dict(sorted(_sources(root / package))) | {"registry.py": (root / "registry.py").read_bytes()}
    # Numba notices an edit to a kernel's own file, but not to a kernel that it calls in another file.
    # Naming the folder after all the files means that stale machine code is never loaded.
    digest = hashlib.sha256(repr([texts, numba.__version__, sys.version]).encode()).hexdigest()[:16]
    for cache_root in _cache_roots():
        with suppress(OSError):
            folder = cache_root / "kernels" / digest
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as drafts:
                for name in (name for name in texts if not _holds(folder / name, texts[name])):
                    draft = Path(drafts, name)
                    draft.write_bytes(texts[name])
                    os.utime(draft, (0, 0))  # older Numba compares times, and two workers may both write it
                    draft.replace(folder / name)
            caches.remove_unused(folder.parent)  # the drafts' folder has just marked this one as used
            return folder
    return None


def _sources(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _sources(entry, f"{prefix}{entry.name}.")
        elif entry.name.endswith(".py"):
            yield prefix + entry.name, entry.read_bytes()


def _holds(file: Path, text: bytes) -> bool:
    return file.exists() and file.read_bytes() == text


def _cache_roots() -> list[Path]:
    """The user's cache, which outlasts a job, and else the local folders that Spark gives an executor."""
    usual = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("recsys-spark"))
    local = filter(None, os.environ.get("SPARK_LOCAL_DIRS", "").split(","))
    return [usual, *(Path(folder, "recsys-spark") for folder in local)]
