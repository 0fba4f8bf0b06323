"""Publishing: write tables into a fresh folder, check them, and add a manifest last.

Until that manifest exists, readers see the previous run. Nothing is ever overwritten or renamed in bulk, so
the same steps are safe on a local disk, HDFS and S3.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from recsys_spark.engine.owners import new_owner_id
from recsys_spark.errors import ConflictError, ModelError
from recsys_spark.store import builds, catalog, quality_gate
from recsys_spark.store.folders import Folder, explained, is_data_file, open_folder
from recsys_spark.store.manifest import MANIFESTS, RUNS, Manifest, Options, Origin, TableEntry, table_folder
from recsys_spark.store.prune import prune
from recsys_spark.store.runs import StoredRun, manifest_files, published_runs

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from recsys_spark.engine.tables import Writable
    from recsys_spark.settings.output import OutputSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunSource:
    """What a run is made from."""

    origin: Origin
    model: StoredRun | None = None  # the one that was current when the job began
    options: Options | None = None
    exclusions: Options = field(default_factory=dict)


class NewRun:
    """A run that is being written."""

    published: StoredRun  # set once the `new_run` block has ended

    def __init__(self, folder: Folder, settings: OutputSettings, job: str, source: RunSource) -> None:
        self.folder = folder
        self.figures: dict[str, Any] = {}
        self._settings, self._base = settings, source.model
        self._started = time.monotonic()
        self._tables: dict[str, TableEntry] = {}
        self._draft = Manifest(
            number=0,
            run_id=new_owner_id(),
            job=job,
            published_at="",
            seconds=0,
            origin=source.origin,
            settings=settings.model_dump(mode="json"),
            figures=self.figures,
            tables=self._tables,
            options=source.options,
            exclusions=source.exclusions,
            table_prefix=settings.table_prefix,
        )
        self._history = [run.manifest for run in published_runs(folder)]

    def write(
        self,
        name: str,
        table: Writable,
        depends_on: Iterable[str] = (),
        about: Mapping[str, Any] | None = None,
        computed_in: str | None = None,
    ) -> int:
        """Write one table and return its row count. A later run that rebuilds `depends_on` drops it.

        `computed_in` is the run that the rows come from, if they were only copied or filtered since.
        """
        self._check_quality()  # refuse a shrunken input before the work, not after it
        path = table_folder(self._draft.run_id, name)
        with explained("write to", self.folder.uri):
            written = table.write(self.folder.destination(path))
            files = {
                file: size for file, size in sorted(self.folder.files(path).items()) if is_data_file(file)
            }
            stored, lists = self.folder.count_rows(path) if files else (None, None)
            footers = self.folder.footers(path, files)
        if stored is None or written not in (None, stored):
            raise ModelError(
                f"Wrote {name}, but {self.folder.locate(path)} holds {stored or 'none'} of its rows. "
                "--out must be a folder that the driver and every executor share."
            )
        self._tables[name] = TableEntry(
            self._draft.run_id,
            stored,
            lists,
            files,
            list(depends_on),
            dict(about or {}),
            footers,
            computed_in,
        )
        return stored

    def kept_tables(self) -> list[str]:
        """The tables of the job's model that this run keeps, unless it writes more."""
        return self._kept_of(self._base)[0]

    def write_filtered(self, name: str, rows: Writable) -> None:
        """Replace a kept table by some of its rows. What was made from it stays valid."""
        assert self._base is not None
        whole = self._base.manifest.tables[name]
        self.write(name, rows, whole.depends_on, whole.about, whole.computed_in)

    def _kept_of(self, run: StoredRun | None) -> tuple[list[str], dict[str, str]]:
        return builds.tables_to_keep(self._draft, run.manifest, set(run.damaged())) if run else ([], {})

    def _check_quality(self) -> None:
        if not self._settings.accept_changes:
            quality_gate.check(self._draft, self._history)

    def _prepare(self, spark: SparkSession) -> None:
        self._check_quality()
        for name, table in self._tables.items():
            self.folder.flush(f"{self._draft.table_folder(name)}/{file}" for file in table.files)
        catalog.copy_tables(spark, StoredRun(self.folder, self._draft))

    def _commit(self) -> StoredRun:
        # Read again: another job may have published while this one ran.
        new, previous = self._draft, next(published_runs(self.folder), None)
        base = self._base.manifest if self._base else None
        kept, left_out = self._kept_of(previous)
        if "items" not in [*kept, *new.tables] or (
            previous and builds.conflicts(new, base, previous.manifest)
        ):
            raise ConflictError(f"The model in {self.folder.uri} changed while this job ran.")
        if previous:
            new = _on_top_of(previous.manifest, new, base, kept)
        seconds = round(time.monotonic() - self._started, 2)
        return add_manifest(self.folder, replace(new, left_out=left_out, seconds=seconds))

    def _discard(self) -> None:
        with suppress(OSError, ModelError):  # what stays is cleared by a later run
            # A write that reported a failure, or was interrupted, may have gone through.
            if not any(self._draft.run_id in path for _, path in manifest_files(self.folder)):
                self.folder.delete(f"{RUNS}/{self._draft.run_id}")
                self.folder.delete_if_empty(RUNS)


@contextmanager
def new_run(spark: SparkSession, settings: OutputSettings, job: str, source: RunSource) -> Iterator[NewRun]:
    """Publish what the block writes, if it ends well. Otherwise the model stays as it was."""
    with explained("open", settings.out):
        folder = open_folder(settings.out, spark)
    run = NewRun(folder, settings, job, source)
    catalog.check_schema(spark, settings.table_prefix)
    prune(folder, keep=None)  # files left by killed jobs may be what fills the disk
    try:
        yield run
        with explained("publish to", folder.uri):
            run._prepare(spark)
            with folder.locked():
                run.published = run._commit()
    except BaseException as error:
        run._discard()
        if "No space left on device" in str(error):
            raise ModelError(
                f"The disk filled up while building {folder.uri}. The model is as it was. "
                "Free some space, or name another --out."
            ) from error
        raise
    _log_publication(run.published)
    catalog.point_views(spark, run.published)
    prune(folder, settings.keep_runs)


def add_manifest(folder: Folder, manifest: Manifest) -> StoredRun:
    """The single step that switches readers to other tables."""
    number = max((number for number, _ in manifest_files(folder)), default=0) + 1
    now = datetime.now(UTC).isoformat(timespec="seconds")
    manifest = replace(manifest, number=number, build=manifest.build or number, published_at=now)
    run = StoredRun(folder, manifest)
    run.check()
    folder.put(f"{MANIFESTS}/{manifest.file_name}", manifest.to_json())
    return run


def _on_top_of(previous: Manifest, new: Manifest, base: Manifest | None, kept: list[str]) -> Manifest:
    options = new.options
    if builds.keeps_the_input(new, previous) and previous.options is not None:
        # What this job only carried over from `base` may have been chosen again since.
        carried = (base.options or {}) if base else {}
        options = previous.options | {
            job: given for job, given in (options or {}).items() if given != carried.get(job)
        }
    tables = {name: previous.tables[name] for name in kept} | new.tables
    build = 0 if builds.begins_a_build(new, previous) else previous.build
    return replace(new, tables=tables, options=options, build=build)


def _log_publication(run: StoredRun) -> None:
    manifest = run.manifest
    simulated = " (simulated ratings)" if manifest.simulated else ""
    log.info(
        "Published run %d%s in %s%s: %s.",
        manifest.number,
        "" if manifest.build == manifest.number else f", added to build {manifest.build},",
        run.folder.uri,
        simulated,
        ", ".join(manifest.tables),
    )
    for reason in dict.fromkeys(manifest.left_out.values()):
        names = ", ".join(name for name, why in manifest.left_out.items() if why == reason)
        log.warning("The new run leaves out %s: %s.", names, reason)
