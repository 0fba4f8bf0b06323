"""The newest releases whose private APIs have been tested. With a newer release, a public fallback is used.

| Library | Private API | Fallback |
|---|---|---|
| PySpark | the worker daemon, the JVM's process | Spark's own start-up, which takes a few seconds more |
| PySpark | the JVM's Hadoop filesystems | DataFrames, as on Spark Connect |
| Numba | kernels without reference counts | ordinary kernels, which are slower |
"""

from importlib import import_module

TESTED_UP_TO = {"pyspark": (4, 3), "numba": (0, 68)}


def version_of(library: str) -> tuple[int, ...]:
    """Major and minor."""
    return tuple(map(int, import_module(library).__version__.split(".")[:2]))


def page_checksums(option: str) -> dict[str, bool]:
    """The keyword argument that turns on Parquet's page checksums. pyarrow 14 has none."""
    return {option: True} if version_of("pyarrow") >= (15, 0) else {}


def has_tested_internals(library: str) -> bool:
    return version_of(library) <= TESTED_UP_TO[library]
