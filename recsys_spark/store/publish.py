"""Publishing: write tables into a fresh folder, check them, and add a manifest last.

Until that manifest exists, readers see the previous run. Nothing is ever overwritten or renamed in bulk, so
the same steps are safe on a local disk, HDFS and S3.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from recsys_spark.errors import ModelError
from recsys_spark.store import catalog, gate
from recsys_spark.store.folders import Folder, explained, is_data_file, open_folder
from recsys_spark.store.manifest import MANIFESTS, RUNS, Manifest, TableEntry, table_folder
from recsys_spark.store.prune import new_run_id, prune
from recsys_spark.store.runs import StoredRun, manifest_files, published_runs

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from recsys_spark.engine.tables import Writable
    from recsys_spark.settings.output import OutputSettings

log = logging.getLogger(__name__)


class NewRun:
    """A run that is being written."""

    published: StoredRun  # set once the `new_run` block has ended

    def __init__(self, folder: Folder, settings: OutputSettings, job: str, origin: dict[str, Any]) -> None:
        self.folder = folder
        self.figures: dict[str, Any] = {}
        self._settings = settings
        self._started = time.monotonic()
        self._tables: dict[str, TableEntry] = {}
        self._draft = Manifest(
            number=0,
            run_id=new_run_id(),
            job=job,
            published_at="",
            seconds=0,
            origin=origin,
            settings=settings.model_dump(mode="json"),
            figures=self.figures,
            tables=self._tables,
            table_prefix=settings.table_prefix,
        )
        self._history = [run.manifest for run in published_runs(folder)]

    def write(
        self,
        name: str,
        table: Writable,
        depends_on: Iterable[str] = (),
        about: Mapping[str, Any] | None = None,
    ) -> int:
        """Write one table and return its row count. A later run that rebuilds `depends_on` drops it."""
        self._pass_gate()  # a collapsed input is better refused before the work than after it
        path = table_folder(self._draft.run_id, name)
        with explained("write to", self.folder.uri):
            written = table.write(self.folder.destination(path))
            files = {
                file: size for file, size in sorted(self.folder.files(path).items()) if is_data_file(file)
            }
            stored, lists = self.folder.count_rows(path) if files else (None, None)
        if stored is None or written not in (None, stored):
            raise ModelError(
                f"Wrote {name}, but {self.folder.locate(path)} holds {stored or 'none'} of its rows. "
                "--out must be a folder that the driver and every executor share."
            )
        self._tables[name] = TableEntry(
            self._draft.run_id, stored, lists, files, list(depends_on), dict(about or {})
        )
        return stored

    def _pass_gate(self) -> None:
        if not self._settings.accept_changes:
            gate.check(self._draft, self._history)

    def _prepare(self, spark: SparkSession) -> None:
        self._pass_gate()
        for name, table in self._tables.items():
            self.folder.flush(f"{self._draft.table_folder(name)}/{file}" for file in table.files)
        catalog.copy_tables(spark, StoredRun(self.folder, self._draft))

    def _commit(self) -> StoredRun:
        # The previous run is read only now: another build may have published while this one ran.
        previous = next(published_runs(self.folder), None)
        kept, left_out = _tables_to_keep(previous, self._draft) if previous else ({}, {})
        if "items" not in kept | self._tables:
            raise ModelError(f"The model in {self.folder.uri} changed while this job ran. Run the job again.")
        seconds = round(time.monotonic() - self._started, 2)
        manifest = replace(self._draft, tables=kept | self._tables, left_out=left_out, seconds=seconds)
        return add_manifest(self.folder, manifest)

    def _discard(self) -> None:
        with suppress(OSError, ModelError):  # what stays is cleared by a later run
            # A write that reported a failure, or was interrupted, may have gone through.
            if not any(self._draft.run_id in path for _, path in manifest_files(self.folder)):
                self.folder.delete(f"{RUNS}/{self._draft.run_id}")
                self.folder.tidy(RUNS)


@contextmanager
def new_run(
    spark: SparkSession, settings: OutputSettings, job: str, origin: dict[str, Any]
) -> Iterator[NewRun]:
    """Publish what the block writes, if it ends well. Otherwise the model stays as it was."""
    with explained("open", settings.out):
        folder = open_folder(settings.out, spark)
    run = NewRun(folder, settings, job, origin)
    catalog.check_schema(spark, settings.table_prefix)
    prune(folder, keep=None)  # debris of killed builds may be what fills the disk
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
    _announce(run.published)
    catalog.point_views(spark, run.published)
    prune(folder, settings.keep_runs)


def add_manifest(folder: Folder, manifest: Manifest) -> StoredRun:
    """The single step that switches readers to other tables."""
    number = max((number for number, _ in manifest_files(folder)), default=0) + 1
    manifest = replace(manifest, number=number, published_at=datetime.now(UTC).isoformat(timespec="seconds"))
    run = StoredRun(folder, manifest)
    run.check()
    folder.put(f"{MANIFESTS}/{manifest.file_name}", manifest.to_json())
    return run


def _tables_to_keep(previous: StoredRun, new: Manifest) -> tuple[dict[str, TableEntry], dict[str, str]]:
    """The previous run's other tables: those that stay valid, and for the rest the reason why not."""
    others = {name: table for name, table in previous.manifest.tables.items() if name not in new.tables}
    if not previous.manifest.made_from(new.origin):
        return {}, dict.fromkeys(others, "made from another input")
    left_out = {name: "its files are damaged" for name in others if not previous.is_whole(name)}
    # Every job writes `items`, and from one input always the same rows in the same order.
    changed = (new.tables.keys() - {"items"}) | left_out.keys()
    while stale := {name for name, table in others.items() if changed & set(table.depends_on)} - changed:
        for name in sorted(stale):
            left_out[name] = f"made from the earlier {min(changed & set(others[name].depends_on))}"
        changed |= stale
    return {name: table for name, table in others.items() if name not in left_out}, left_out


def _announce(run: StoredRun) -> None:
    manifest = run.manifest
    simulated = " (simulated ratings)" if manifest.simulated else ""
    log.info(
        "Published run %d in %s%s: %s.",
        manifest.number,
        run.folder.uri,
        simulated,
        ", ".join(manifest.tables),
    )
    for reason in dict.fromkeys(manifest.left_out.values()):
        names = ", ".join(name for name, why in manifest.left_out.items() if why == reason)
        log.warning("The new run leaves out %s: %s.", names, reason)
