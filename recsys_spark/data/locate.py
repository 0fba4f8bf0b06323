"""What `--data` or `--items` names: which files hold ratings, and which the catalog and its companions."""

from __future__ import annotations

import hashlib
import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recsys_spark.data import movielens, spark_files
from recsys_spark.data.files import File, has_scheme, local_files, local_path, source_of
from recsys_spark.errors import DataError
from recsys_spark.runtime.platform import is_local

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

SAMPLE = "sample"
TABLE = "table:"
CATALOG_STEMS = ("movies", "items", "products", "catalog")
COMPANION_STEMS = ("links", "tags", "genome-scores", "genome-tags")
_OTHER_FORMATS = (".xlsx", ".xls", ".jsonl", ".zip", ".xz")
_NOT_RATINGS = re.compile(r"(users|checksums|readme.*|licen[cs]e.*)")
_MODEL_FOLDER = re.compile(r"/runs/\d{8}_\d{6}_")  # where a model keeps its tables


@dataclass(frozen=True)
class Located:
    name: str  # gives the same input from any working directory
    files: list[File]
    is_folder: bool
    tasks_can_open: bool


def locate(spark: SparkSession | None, given: str, option: str) -> Located:
    """Without Spark, only this machine's files can be found."""
    is_shared = spark is None or is_local(spark)
    if given == SAMPLE:
        from recsys_spark.data.sample import sample_folder

        return Located(SAMPLE, local_files(sample_folder()), True, is_shared)
    path = local_path(given)
    if given in movielens.CHECKSUMS and not path.exists():
        return _unpacked(spark, given, local_files(movielens.download(given))[0], is_shared)

    is_shared |= given.startswith("/Volumes/")
    # On a cluster a bare path belongs to Spark's default filesystem, if that has it.
    name = given.rstrip("/") if has_scheme(given) or not (is_shared or path.exists()) else str(path)
    files: list[File] = []
    if spark is not None and (has_scheme(given) or not is_shared):
        files = spark_files.list_files(spark, name)
    if not files and not has_scheme(given):
        files = local_files(path)
    if not files:
        raise DataError(_nothing_at(given, path, option))
    is_folder = len(files) > 1 or files[0].path.rpartition("/")[2] != name.rpartition("/")[2]
    if not is_folder and files[0].name.endswith(".zip"):
        return _unpacked(spark, name, files[0], is_shared and not given.startswith("/Volumes/"))
    return Located(name, files, is_folder, is_shared and files[0].spark_key is None)


def _unpacked(spark: SparkSession | None, name: str, archive: File, is_shared: bool) -> Located:
    version = digest([archive.path, archive.size, archive.modified])
    folder = movielens.unpack(lambda: source_of(spark, archive), archive.path, version)
    return Located(name, local_files(folder), True, is_shared)


def _nothing_at(given: str, path: Path, option: str) -> str:
    if path.is_dir():
        return f"{option} {given}: the folder has no files."
    if re.fullmatch(r"ml-[\w-]+", given):
        return f"{option} {given} is neither a file nor one of {', '.join(movielens.CHECKSUMS)}."
    return f"{option} {given}: there is no such file or folder, or it is empty."


def rating_files(located: Located) -> list[File]:
    if not located.is_folder:
        return located.files
    files = data_files(located)
    if whole_set := [file for file in files if file.name == "u.data"]:  # the rest are splits of it
        return whole_set
    others = (*CATALOG_STEMS, *COMPANION_STEMS)
    files = [file for file in files if not _called(file, others) and not _NOT_RATINGS.fullmatch(file.stem)]
    unread = [file for file in located.files if file.name.endswith(_OTHER_FORMATS)]
    if tables := [file for file in files if not file.name.endswith(".txt")]:  # among those, text is a note
        unread += [file for file in files if file.name.endswith(".txt")]
        files = tables
    for file in unread:
        log.warning("Passing over %s, which is neither CSV nor Parquet", file.path)
    if not files:
        raise DataError(f"{located.name} has no CSV or Parquet file of ratings.")
    # ratings.csv beside ratings.parquet is one table, saved twice.
    first: dict[tuple[str, str], File] = {}
    for file in files:
        kept = first.setdefault((file.folder, file.stem if file.stem == "ratings" else file.path), file)
        if kept is not file:
            log.info("Passing over %s, as a copy of %s", file.path, kept.path)
    return list(first.values())


def catalog_files(located: Located, nearby: Sequence[File], is_named: bool) -> list[File]:
    """`located` is the catalog itself if `is_named`, and otherwise the ratings, which may have none."""
    if is_named and not located.is_folder:
        return located.files
    usual = [file for file in nearby if file.name == "u.item"] or named(nearby, CATALOG_STEMS)
    if not is_named:
        return usual if located.is_folder or usual != located.files else []
    if files := usual or data_files(located):
        return files
    raise DataError(f"--items {located.name} has no CSV or Parquet file.")


def data_files(located: Located) -> list[File]:
    """A folder's tables, apart from those of a model that was built into it."""
    is_inside_model = _MODEL_FOLDER.search(located.name)
    files = [file for file in located.files if is_inside_model or not _MODEL_FOLDER.search(file.path)]
    return [file for file in files if file.is_data]


def beside(spark: SparkSession | None, located: Located) -> list[File]:
    """The tables in the folder that `located` is, or lies in."""
    if located.is_folder:
        return data_files(located)
    file = located.files[0]
    if spark is None or file.spark_key is None:
        stems = (*CATALOG_STEMS, *COMPANION_STEMS, "u")
        found = [match for stem in stems for match in Path(file.folder).glob(f"{stem}.*") if match.is_file()]
        return [sibling for match in found for sibling in local_files(match) if sibling.is_data]
    return [sibling for sibling in spark_files.list_files(spark, file.folder, False) if sibling.is_data]


def named(files: Sequence[File], stems: Sequence[str]) -> list[File]:
    """The table with the first of those names: one file, or the parts in a folder such as movies.parquet."""
    for stem in stems:
        if found := [file for file in files if _called(file, [stem])]:
            return found[:1] if found[0].stem == stem else found
    return []


def _called(file: File, stems: Sequence[str]) -> bool:
    folder = file.folder.rpartition("/")[2].lower()
    return file.stem in stems or any(folder == f"{stem}.parquet" for stem in stems)


def origin(name: str, options: dict[str, Any], state: object) -> dict[str, Any]:
    """What a model records of its input. `state` changes when the content does."""
    fingerprint = digest([name, options, state])
    return {"data": name, **options, "fingerprint": fingerprint, "simulated": name == SAMPLE}


def state_of(name: str, files: Sequence[File]) -> object:
    if name == SAMPLE:  # written anew by each process
        return [(file.name, file.size) for file in files]
    return [(file.path, file.size, file.modified) for file in files]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
