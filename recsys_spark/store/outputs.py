"""The check that `--to` passes before a file is written: it may be neither an input nor part of a model."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from recsys_spark.engine.owners import OWNER_ID
from recsys_spark.engine.storage import has_scheme, local_path, s3_path
from recsys_spark.errors import SettingsError
from recsys_spark.inputs.files import File
from recsys_spark.inputs.locate import CATALOG_STEMS, COMPANION_STEMS
from recsys_spark.store.manifest import MANIFESTS, RUNS, Manifest, Origin

IN_A_MODEL = re.compile(rf"/({RUNS}/|{MANIFESTS}/\d+-){OWNER_ID}(/|\.json)")


def refuse_to_replace(to: str, origin: Origin, other_inputs: Iterable[str | None] = ()) -> None:
    target = _canonical(to)
    if IN_A_MODEL.search(target):
        raise SettingsError(f"--to {to} is among a model's own files. Name another place.")
    inputs = [_canonical(part["data"]) for part in origin.values() if part and "/" in part["data"]]
    inputs += map(_canonical, filter(None, other_inputs))
    if any(_is_same(target, given) for given in inputs) or _is_catalog_beside(target, origin):
        raise SettingsError(f"--to {to} would replace an input. Name another file.")
    folders = PurePosixPath(target).parents if File(target, 0, 0).is_data else ()
    for given in inputs:
        if any(_is_same(str(folder), given) for folder in folders):
            raise SettingsError(
                f"--to {to} is inside the input {given}, where the next job would read it. "
                "Name another place."
            )


def id_files_of(manifest: Manifest) -> list[str | None]:
    """Those of --exclude and --only."""
    only = (manifest.options or {}).get("recommend-all", {}).get("only")
    return [only, *(layer.get("exclude") for layer in manifest.exclusions.values())]


def _canonical(location: str) -> str:
    if path := s3_path(location):
        location = f"s3://{path}"
    return str(PurePosixPath(location) if has_scheme(location) else local_path(location))


def _is_same(path: str, given: str) -> bool:
    """`given` may be a pattern. Some disks ignore letter case, so files that exist are compared too."""
    first, second = local_path(path), local_path(given)
    matches = path.count("/") == given.count("/") and fnmatchcase(path, given)
    return path == given or matches or (first.exists() and second.exists() and first.samefile(second))


def _is_catalog_beside(target: str, origin: Origin) -> bool:
    """An origin names neither a catalog that was found beside the ratings, nor its tags and links."""
    catalog, file = origin.get("catalog"), File(target, 0, 0)
    if not catalog or not file.is_data or not local_path(target).exists():
        return False
    was_found = catalog["data"] == (origin.get("ratings") or {}).get("data")
    stems = (*CATALOG_STEMS, *COMPANION_STEMS) if was_found else COMPANION_STEMS
    return file.stem in stems and _is_same(file.folder, _canonical(catalog["data"]).rpartition("/")[0])
