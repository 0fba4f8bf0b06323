"""The items that a model blocks with --exclude, --min-mean and --item-where, from job to job.

There are two sets of rules: those of `build`, and those that a later job added. A later job can replace the
second, as an hourly list of what is out of stock would, and cannot undo the first.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.exchange import Blocks, Exchange
from recsys_spark.engine.tables import DriverTable, LazyTable
from recsys_spark.errors import DataError
from recsys_spark.inputs import locate
from recsys_spark.inputs.id_lists import read_ids
from recsys_spark.inputs.item_where import items_where
from recsys_spark.pipelines import migration
from recsys_spark.pipelines.remembered import JobRequest, absolute
from recsys_spark.settings.jobs import Job
from recsys_spark.similarity.listable import listable_items
from recsys_spark.store.manifest import LISTED_ITEMS, Options
from recsys_spark.store.publish import NewRun
from recsys_spark.store.runs import StoredRun
from recsys_spark.store.scan import scan_table
from recsys_spark.wording import counted

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from recsys_spark.inputs.catalog import Catalog

log = logging.getLogger(__name__)

OF_BUILD, ADDED = "build", "added"
EXCLUDED = "excluded"  # the table of the ids, since the files that listed them may be gone tomorrow
BY_CONDITION = " item-where"  # there, after a rule's name


@dataclass(frozen=True)
class Exclusion:
    exclude: str | None = None
    min_mean: float | None = None
    ids: tuple[str, ...] = ()
    item_where: str | None = None
    failing: tuple[str, ...] = ()  # the ids that did not meet it


Exclusions = dict[str, Exclusion]


def rules_for(spark: SparkSession, request: JobRequest[Job], read_files_again: bool) -> Exclusions:
    given, model, is_build = request.given, request.model, request.job == "build"
    rules = _stored_rules(model) if model and request.continues else {}
    if is_build and given.data:  # nothing is inherited, so removing --exclude from a schedule works
        rules.pop(OF_BUILD, None)
    name, file = OF_BUILD if is_build else ADDED, given.exclude and absolute(given.exclude)
    if file and (is_build or file != rules.get(OF_BUILD, Exclusion()).exclude):
        rules[name] = replace(rules.get(name, Exclusion()), exclude=file)
    if given.min_mean is not None and request.job not in (
        "neighbors",
        "content",
    ):  # there it is for one table
        rules[name] = replace(rules.get(name, Exclusion()), min_mean=given.min_mean)
    if given.item_where and (is_build or given.item_where != rules.get(OF_BUILD, Exclusion()).item_where):
        rules[name] = replace(rules.get(name, Exclusion()), item_where=given.item_where)
    for name, rule in rules.items():
        if rule.exclude and (rule.exclude == file or (read_files_again and _exists(spark, rule.exclude))):
            rules[name] = replace(rule, ids=tuple(sorted(set(read_ids(spark, rule.exclude, "--exclude")))))
    _log_exclusions(request, rules)
    return rules


def with_conditions_run(
    exchange: Exchange, rules: Exclusions, items: pa.Table, catalog: Catalog | None, only: str | None = None
) -> Exclusions:
    """Find the items that fail each --item-where, or `only` that one."""
    rules = dict(rules)
    for name, rule in rules.items():
        if rule.item_where and only in (None, rule.item_where):
            passes = items_where(exchange, rule.item_where, items, catalog)
            if not passes.any():
                raise DataError(f"No item meets --item-where {rule.item_where!r}.")
            log.info(
                "Blocking %s that fail --item-where %r", counted((~passes).sum(), "item"), rule.item_where
            )
            failing = items["item_id"].filter(pa.array(~passes)).cast(pa.string())
            rules[name] = replace(rule, failing=tuple(sorted(failing.to_pylist())))
    return rules


def unblocked(rules: Exclusions, items: pa.Table) -> np.ndarray:
    """A flag for each row of `items`."""
    means = [rule.min_mean for rule in rules.values() if rule.min_mean is not None]
    return listable_items(
        items, {id_ for rule in rules.values() for id_ in rule.ids + rule.failing}, max(means, default=None)
    )


def for_manifest(rules: Exclusions) -> Options:
    return {
        name: {
            "exclude": rule.exclude,
            "min_mean": rule.min_mean,
            "item_where": rule.item_where,
            "n_ids": len(rule.ids) + len(rule.failing),
            "checksum": locate.digest(rule.ids + rule.failing),
        }
        for name, rule in rules.items()
    }


def write_ids(run: NewRun, exchange: Exchange, rules: Exclusions) -> None:
    rows = [{"item_id": id_, "rule": name} for name, rule in rules.items() for id_ in rule.ids]
    rows += [
        {"item_id": id_, "rule": name + BY_CONDITION} for name, rule in rules.items() for id_ in rule.failing
    ]
    if rows or EXCLUDED in run.kept_tables():
        schema = pa.schema({"item_id": pa.string(), "rule": pa.string()})
        run.write(EXCLUDED, DriverTable(exchange, pa.Table.from_pylist(rows, schema)))


def filter_kept_lists(run: NewRun, exchange: Exchange, model: StoredRun, listable: np.ndarray) -> None:
    """Take newly blocked items out of the lists that `run` keeps of `model`, which has the same input."""
    tables = [name for name in run.kept_tables() if name in LISTED_ITEMS]
    if not tables:
        return
    before = model.read("items", ["item_id", "listable"])
    was_listable, names = before["listable"].to_numpy(), ", ".join(tables)
    if (listable & ~was_listable).any():
        log.info("Items that are no longer blocked return to %s at the next build.", names)
    if (newly_blocked := was_listable & ~listable).any():
        log.info("Taking the blocked items out of %s, whose lists are shorter until the next build.", names)
        ids = before["item_id"].combine_chunks().filter(pa.array(newly_blocked))
        for name in tables:
            run.write_filtered(name, _without(ids, exchange, model, name))


def _without(ids: pa.Array, exchange: Exchange, model: StoredRun, name: str) -> LazyTable:
    column, schema = LISTED_ITEMS[name], model.schema(name)

    def expand(_: int, batches: Blocks) -> Iterator[pa.Table]:
        carried = 0  # the rows kept of a list that began in the batch before
        for _, batch in batches:
            keep = ~pc.is_in(batch[column], ids).to_numpy(zero_copy_only=False)
            n_kept = carried + np.cumsum(keep)
            rank = n_kept - np.maximum.accumulate(np.where(batch["rank"].to_numpy() == 1, n_kept - keep, 0))
            carried = rank[-1]
            table = pa.Table.from_batches([batch])
            yield table.set_column(schema.names.index("rank"), "rank", pa.array(rank)).filter(pa.array(keep))

    return LazyTable(exchange, f"Filtering {name}", schema, scan_table(exchange.spark, model, name), expand)


def _stored_rules(model: StoredRun) -> Exclusions:
    if model.manifest.options is None:
        file, min_mean, ids = migration.exclusions_of(model)
        rule = Exclusion(file and absolute(file), min_mean, tuple(sorted(ids)))
        return {} if rule == Exclusion() else {OF_BUILD: rule}
    exclusions = model.manifest.exclusions
    rows = model.read(EXCLUDED).to_pylist() if any(rule["n_ids"] for rule in exclusions.values()) else []

    def ids_of(name: str) -> tuple[str, ...]:
        return tuple(row["item_id"] for row in rows if row["rule"] == name)

    return {
        name: Exclusion(
            rule["exclude"],
            rule["min_mean"],
            ids_of(name),
            rule.get("item_where"),
            ids_of(name + BY_CONDITION),
        )
        for name, rule in exclusions.items()
    }


def _exists(spark: SparkSession, file: str) -> bool:
    try:
        locate.locate(spark, file, "--exclude")
    except DataError:
        log.warning("--exclude %s is gone, so the ids that it last held stay blocked.", file)
        return False
    return True


def _log_exclusions(request: JobRequest[Job], rules: Exclusions) -> None:
    given = request.given
    for rule in rules.values():
        if rule.ids and rule.exclude != (given.exclude and absolute(given.exclude)):
            log.info("Still blocking the ids of --exclude %s: %s", rule.exclude, f"{len(rule.ids):,}")
        if rule.min_mean not in (None, given.min_mean):
            log.info("Still blocking the items below --min-mean %g", rule.min_mean)
        if rule.item_where not in (None, given.item_where):
            log.info("Still blocking by --item-where %r.", rule.item_where)
    stored = request.model.manifest.exclusions if request.model else {}
    for name, rule_then in stored.items():
        if rule_then["n_ids"] and name not in rules and request.job not in ("report", "evaluate", "tune"):
            file = rule_then["exclude"]
            what = f"the ids of --exclude {file}" if file else f"by --item-where {rule_then['item_where']!r}"
            log.warning("No longer blocking %s: this job starts afresh.", what)
