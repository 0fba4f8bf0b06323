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
from urllib.parse import unquote

from recsys_spark.datasets import movielens, zips
from recsys_spark.engine import storage
from recsys_spark.engine.storage import has_scheme, literal_path, local_path
from recsys_spark.errors import DataError
from recsys_spark.inputs import spark_files
from recsys_spark.inputs.files import File, local_files, s3_files
from recsys_spark.wording import counted

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

SAMPLE = "sample"
TABLE = "table:"
CATALOG_STEMS = ("movies", "items", "products", "catalog")
COMPANION_STEMS = ("links", "tags", "genome-scores", "genome-tags")
_NOTES = (".txt", ".json")  # beside other tables, these are notes and metadata
_NOT_RATINGS = re.compile(r"(users|checksums|readme.*|licen[cs]e.*)")
_MODEL_FOLDER = re.compile(r"/(runs/|attempts/|manifests/\d+-)\d{8}_\d{6}_")  # a model's own files


@dataclass(frozen=True)
class InputFiles:
    name: str  # absolute, so that it means the same in any working directory
    files: list[File]
    is_folder: bool
    version: str | None = None  # of the zip that the files were unpacked from for this job


def locate(spark: SparkSession | None, given: str, option: str, *, through_spark: bool = False) -> InputFiles:
    """List `given`. Arrow opens the files wherever it can, unless `through_spark` is set."""
    if given == SAMPLE:
        from recsys_spark.datasets.sample import sample_folder

        return InputFiles(SAMPLE, local_files(sample_folder()), True)
    path = local_path(given)
    if given in movielens.CHECKSUMS and not path.exists():
        archive = movielens.download(given)
        return InputFiles(
            given, local_files(zips.unpack_download(archive, _version(*local_files(archive)))), True
        )

    is_on_disk = storage.is_on_disk(spark, given)
    name = str(path) if is_on_disk or (path.exists() and not has_scheme(given)) else given.rstrip("/")
    files = [] if through_spark else local_files(path) if is_on_disk else _on_s3(spark, name)
    # On a cluster a plain path belongs to Spark's default filesystem, if that has it.
    if not files and spark is not None and (through_spark or not is_on_disk or "{" in name):
        uri = storage.spark_uri(spark, name)
        files = spark_files.list_files(spark, uri if _is_pattern(uri) else literal_path(uri))
        files = files if through_spark else _same_on_disk(files) or files
    if not files and not has_scheme(given):
        files = local_files(path)
    if not files:
        raise DataError(_nothing_at(given, path, option))
    is_folder = len(files) > 1 or files[0].path.rpartition("/")[2] != name.rpartition("/")[2]
    if not is_folder and files[0].name.endswith(".zip"):
        return _unpacked(spark, name, files[0])
    return InputFiles(name, files, is_folder)


def _is_pattern(uri: str) -> bool:
    return "*" in uri or "{" in uri


def _on_s3(spark: SparkSession | None, uri: str) -> list[File]:
    """Empty unless Arrow can list and read them."""
    path = storage.s3_path(uri)
    if not path or _is_pattern(uri) or (spark and storage.s3_needs_spark(spark, path)):
        return []
    try:
        files = s3_files(uri, storage.s3_filesystem(path))
        for file in files[:1]:
            file.open().read(1)
    except OSError as error:
        log.info("Arrow cannot read %s, so Spark does: %s", uri, error)
        return []
    if not files and not (spark and storage.may_have_connector(spark, uri)):
        raise DataError(f"{uri}: there is no such file or folder, or it is empty.")
    return files


def _same_on_disk(listed: list[File]) -> list[File]:
    """The files that Spark listed, as this machine's, if it shares their disk. Otherwise empty."""
    files = []
    for file in listed:
        here = (
            File(str(local_path(unquote(file.path))), 0, 0).current()
            if file.path.startswith("file:")
            else None
        )
        if here is None or (here.size, here.modified // 10**6) != (file.size, file.modified):
            return []
        files.append(here)
    return files


def _unpacked(spark: SparkSession | None, name: str, archive: File) -> InputFiles:
    folder = zips.unpack_for_now(lambda: archive.fetched(spark).open(), archive.path, _version(archive))
    return InputFiles(name, local_files(folder), True, _version(archive))


def _version(archive: File) -> str:
    return digest([archive.path, archive.size, archive.modified])


def _nothing_at(given: str, path: Path, option: str) -> str:
    if path.is_dir():
        return f"{option} {given}: the folder has no files."
    if re.fullmatch(r"ml-[\w-]+", given):
        return f"{option} {given} is neither a file nor one of {', '.join(movielens.CHECKSUMS)}."
    return f"{option} {given}: there is no such file or folder, or it is empty."


def rating_files(found: InputFiles) -> list[File]:
    if not found.is_folder:
        return found.files
    files = data_files(found)
    if whole_set := [file for file in files if file.name == "u.data"]:  # the rest are splits of it
        return whole_set
    others = (*CATALOG_STEMS, *COMPANION_STEMS)
    files = [file for file in files if not _called(file, others) and not _NOT_RATINGS.fullmatch(file.stem)]
    files = [file for file in files if not file.name.endswith(".item")]  # RecBole's catalog
    unread = [file for file in found.files if not file.is_data and not _NOT_RATINGS.fullmatch(file.stem)]
    if tables := [file for file in files if not file.name.endswith(_NOTES)]:
        unread += [file for file in files if file.name.endswith(_NOTES)]
        files = tables
    if unread:
        others_too = f" and {counted(len(unread) - 1, 'other file')}" if len(unread) > 1 else ""
        log.warning(
            "Skipping %s%s: not a table of ratings by its suffix (--data)", unread[0].path, others_too
        )
    if not files:
        raise DataError(f"{found.name} has no CSV, JSON Lines or Parquet file of ratings.")
    # ratings.csv beside ratings.parquet is one table, saved twice.
    first: dict[tuple[str, str], File] = {}
    for file in files:
        kept = first.setdefault((file.folder, file.stem if file.stem == "ratings" else file.path), file)
        if kept is not file:
            log.info("Skipping %s as a copy of %s", file.path, kept.path)
    return list(first.values())


def catalog_files(found: InputFiles, nearby: Sequence[File], is_named: bool) -> list[File]:
    """`found` is the catalog itself if `is_named`, and otherwise the ratings, which may have none."""
    if is_named and not found.is_folder:
        return found.files
    usual = [file for file in nearby if file.name.endswith(".item")] or named(nearby, CATALOG_STEMS)
    if not is_named:
        return usual if found.is_folder or usual != found.files else []
    if files := usual or data_files(found):
        return files
    raise DataError(f"--items {found.name} has no CSV, JSON Lines or Parquet file.")


def data_files(found: InputFiles) -> list[File]:
    """A folder's tables, apart from those of a model that was built into it."""
    is_inside_model = _MODEL_FOLDER.search(found.name)
    files = [file for file in found.files if is_inside_model or not _MODEL_FOLDER.search(file.path)]
    return [file for file in files if file.is_data]


def beside(spark: SparkSession | None, found: InputFiles) -> list[File]:
    """The tables in the folder that `found` is, or lies in."""
    if found.is_folder:
        return data_files(found)
    file, stems = found.files[0], (*CATALOG_STEMS, *COMPANION_STEMS, "u")
    if spark is not None and file.spark_key is not None:
        siblings = spark_files.list_files(spark, f"{literal_path(file.folder)}/{{{','.join(stems)}}}.*")
    elif file.s3:
        siblings = _listed_beside(file)
    else:
        paths = [match for stem in stems for match in Path(file.folder).glob(f"{stem}.*") if match.is_file()]
        siblings = [sibling for match in paths for sibling in local_files(match)]
    return [sibling for sibling in siblings if sibling.is_data and sibling.folder == file.folder]


def _listed_beside(file: File) -> list[File]:
    try:
        return s3_files(file.folder, file.s3, recursive=False)
    except OSError as error:  # a role may be allowed one object, and not its folder
        log.warning("Cannot look for a catalog in %s: %s Name one with --items.", file.folder, error)
        return []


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


def state_of(found: InputFiles, files: Sequence[File]) -> object:
    if found.name == SAMPLE:
        return [(file.name, file.size) for file in files]
    if found.version:
        return found.version
    return [(file.path, file.size, file.modified) for file in files]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
