"""Garbage collection in an executor's Python worker, which Spark reuses from task to task."""

import gc
import sys

_n_frozen_modules = 0


def freeze_imports() -> None:
    """Exempt the libraries' objects from the full garbage collection that PySpark runs after each task.

    With Numba and pandas loaded it takes over 0.1 s, which is longer than many tasks.
    """
    global _n_frozen_modules
    if len(sys.modules) > _n_frozen_modules:
        _n_frozen_modules = len(sys.modules)
        gc.collect()
        gc.freeze()
