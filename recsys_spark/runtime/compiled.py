"""The one way to compile a kernel."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_path


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function over arrays, and cache the result on disk where that is possible."""
    return _compile(function)


def kernel_in_place(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so need not count references each time it passes an array."""
    return _compile(function, _nrt=False)


def kernel_inline(function: Callable[..., Any]) -> Any:
    """A piece of a kernel, compiled into each caller."""
    return numba.njit(function, inline="always")


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # Division by zero gives inf or NaN, as in NumPy: a test for it would stop loops from vectorizing.
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    folder = _cache_folder(Path(function.__code__.co_filename).parent)
    if folder and not numba.config.DISABLE_JIT:
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = users_folder
    return compiled


@cache
def _cache_folder(sources: Path) -> Path | None:
    # Numba notices an edit to a kernel's own file, but not to a kernel that it calls in another file.
    # Naming the folder after all the kernels nearby means that stale machine code is never loaded.
    if not sources.is_dir():  # imported from a zip
        return None
    texts = (file.read_bytes() for file in sorted(sources.glob("*.py")))
    digest = hashlib.sha256(
        b"".join(text for text in texts if b"@kernel" in text or b"numba" in text)
    ).hexdigest()[:16]
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("recsys-spark")) / "kernels" / digest
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:  # nothing is writable on many executors; each worker then compiles once
        return None
    return folder
