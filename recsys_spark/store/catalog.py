"""`--table-prefix`: a model's tables in the catalog, under names that never change.

Each run copies its tables to catalog tables of its own, and the stable names are views of those. Overwriting
a table, or `CREATE OR REPLACE VIEW`, drops the name first in a Hive or Glue catalog; `ALTER VIEW` does not.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from recsys_spark.engine.owners import OWNER_ID, is_abandoned
from recsys_spark.engine.platform import is_local, read_conf
from recsys_spark.engine.storage import literal_path
from recsys_spark.errors import ModelError, SettingsError
from recsys_spark.store.manifest import Manifest
from recsys_spark.store.runs import StoredRun, published_runs

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

PUBLIC_TABLES = (
    "items",
    "neighbors",
    "content_neighbors",
    "hybrid_neighbors",
    "user_neighbors",
    "recommendations",
)


def check_schema(spark: SparkSession, prefix: str | None) -> None:
    """Refuse a prefix that cannot work before the job's work is done."""
    schema = (prefix or "").rpartition(".")[0]
    if schema and not spark.catalog.databaseExists(_quoted(schema)):
        raise SettingsError(f"--table-prefix {prefix}: the catalog has no schema {schema}. Create it first.")
    if prefix and is_local(spark) and read_conf(spark, "spark.sql.catalogImplementation") == "in-memory":
        log.warning("--table-prefix: this session's own catalog is in memory, and its names end with it.")


def copy_tables(spark: SparkSession, run: StoredRun) -> None:
    """Give each of the run's public tables its catalog copy, unless it has one."""
    for name, view, copy in _catalog_names(run.manifest):
        with _explained(f"write the catalog table {copy}"):
            if not spark.catalog.tableExists(_quoted(copy)):
                _view_exists(spark, view)  # refuses, before anything is published, a name that is taken
                spark.read.parquet(literal_path(run.path(name))).write.saveAsTable(_quoted(copy))


def point_views(spark: SparkSession, run: StoredRun) -> None:
    """Make the stable names show a published run, and drop the copies that nothing needs."""
    copy_tables(spark, run)  # kept tables may come from a run without a prefix
    for _, view, copy in _catalog_names(run.manifest):
        with _explained(f"point {view} at run {run.manifest.number}, which is published in {run.folder.uri}"):
            verb = "ALTER" if _view_exists(spark, view) else "CREATE"
            spark.sql(f"{verb} VIEW {_quoted(view)} AS SELECT * FROM {_quoted(copy)}")
            log.info("%s shows run %d.", view, run.manifest.number)
    if prefix := run.manifest.table_prefix:
        for name in PUBLIC_TABLES:
            if not run.has(name) and spark.catalog.tableExists(_quoted(f"{prefix}_{name}")):
                log.warning("%s_%s still shows an earlier run: this one has no such table.", prefix, name)
        with _explained("drop old catalog tables"):
            _drop_old_copies(spark, run, prefix)


def _catalog_names(manifest: Manifest) -> Iterator[tuple[str, str, str]]:
    """Each public table, its stable name and the name of its copy."""
    if manifest.table_prefix:
        for name in filter(manifest.tables.__contains__, PUBLIC_TABLES):
            view = f"{manifest.table_prefix}_{name}"
            yield name, view, f"{view}_{manifest.tables[name].run_id}"


def _view_exists(spark: SparkSession, view: str) -> bool:
    if not spark.catalog.tableExists(_quoted(view)):
        return False
    if spark.catalog.getTable(_quoted(view)).tableType != "VIEW":
        raise ModelError(
            f"The catalog already has a table {view}, which stays as it is. Use another --table-prefix."
        )
    return True


def _drop_old_copies(spark: SparkSession, run: StoredRun, prefix: str) -> None:
    schema, _, stem = prefix.rpartition(".")
    manifests = [stored.manifest for stored in published_runs(run.folder)]
    finished = {table.run_id for manifest in manifests for table in manifest.tables.values()}
    for row in spark.sql(f"SHOW TABLES IN {_quoted(schema)}" if schema else "SHOW TABLES").collect():
        copy = re.fullmatch(
            rf"{stem}_(?P<table>{'|'.join(PUBLIC_TABLES)})_(?P<run>{OWNER_ID})", row.tableName, re.I
        )
        # The view of a table that this run lacks still shows an older copy, which must stay.
        if copy is None or not run.has(copy["table"]):
            continue
        # The previous copy stays too, for queries that began before the switch.
        recent = {
            manifest.tables[copy["table"]].run_id
            for manifest in manifests[:2]
            if copy["table"] in manifest.tables
        }
        recent.add(run.manifest.tables[copy["table"]].run_id)
        if copy["run"] not in recent and (copy["run"] in finished or is_abandoned(copy["run"])):
            spark.sql(f"DROP TABLE IF EXISTS {_quoted(f'{schema}.{row.tableName}'.lstrip('.'))}")


def _quoted(name: str) -> str:
    return ".".join(f"`{part}`" for part in name.split("."))


@contextmanager
def _explained(action: str) -> Iterator[None]:
    from pyspark.errors import PySparkException

    try:
        yield
    except PySparkException as error:
        raise ModelError(f"Cannot {action}: {str(error).splitlines()[0]}") from error
