"""The parent of local Python workers: PySpark's own, with the libraries loaded once, before it forks."""

import gc
import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder

from recsys_spark.engine.versions import has_tested_internals

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each core has a task of its own
    # Spark puts a zipped PySpark first on the path. It has no bytecode, and every task lists the zips again.
    unzipped = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    if PathFinder.find_spec("pyspark", unzipped):
        sys.path[:] = unzipped
        sys.path_importer_cache.clear()

    gc.disable()
    for module in ("pyspark.worker", "pandas", "recsys_spark.api"):
        import_module(module)
    if has_tested_internals("numba"):  # else each worker's first kernel does this
        import_module("numba.core.registry").cpu_target.target_context.refresh()
    gc.freeze()  # the daemon collects garbage after every task, and need not look at all this again
    gc.enable()
    import_module("pyspark.daemon").manager()
