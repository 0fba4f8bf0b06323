"""A source of ratings. Opening it reads only its first rows, and one scan reads the rest."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from recsys_spark.engine.exchange import Batches, Blocks, Exchange, StageOutput
from recsys_spark.engine.storage import is_mounted_volume
from recsys_spark.errors import DataError, SettingsError
from recsys_spark.inputs import lakehouse, locate, notes, routes, spark_files
from recsys_spark.inputs.bad_rows import too_many_bad_rows
from recsys_spark.inputs.catalog import read_catalog
from recsys_spark.inputs.columns import REQUIRED
from recsys_spark.inputs.condition import mentioned
from recsys_spark.inputs.events import EventWeights
from recsys_spark.inputs.files import File
from recsys_spark.inputs.formats.base import FirstRows
from recsys_spark.inputs.mapping import ColumnMapping, map_columns
from recsys_spark.inputs.ratings_files import RatingsFile, open_files
from recsys_spark.inputs.routes import Route, UnreachableError
from recsys_spark.inputs.scale import ScaleDecision, ValueCounts, ValueKind, ValueRules, decide_scale
from recsys_spark.inputs.scan import REPORT, Scan, conclude, revise
from recsys_spark.inputs.spelling import parse_number
from recsys_spark.inputs.validate import Assumptions, ScanReport, Validator
from recsys_spark.inputs.where import FileCondition, select_roles
from recsys_spark.settings.input import FRAME, NONE, InputSettings
from recsys_spark.terminal import printable

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

log = logging.getLogger(__name__)

RatingsTask = Callable[[int, Iterator[pa.Table]], Blocks]  # takes a task's index, and its clean ratings


@dataclass
class RatingSource:
    origin: dict[str, Any]
    mappings: Sequence[ColumnMapping]
    route: Callable[[Exchange, Assumptions], Route]
    count_rows: Callable[[], int]
    settings: InputSettings
    files: Sequence[RatingsFile] = ()
    fallback: Callable[[], RatingSource] | None = None  # the same ratings, if tasks cannot open the files
    as_given: bool = False  # then the ratings are numbers to compare, with no scale to check them against

    @cached_property
    def estimated_rows(self) -> int:
        return self.count_rows()

    def scan(
        self, exchange: Exchange, task: RatingsTask, then: Callable[[StageOutput, str], StageOutput]
    ) -> Scan:
        """Run `task` on the tables of clean ratings, and the stages that `then` chains to it, as one query.

        The tables have `user_id` and `item_id`, and, where the input does, `rating` and `timestamp`
        (epoch milliseconds, `NO_TIME` if missing). They have no nulls, and may repeat a pair. `then` is
        also given the rule for those: `ValueRules.duplicates`.
        """
        roles = {role for mapping in self.mappings for role in mapping.columns}
        assumptions = Assumptions(
            frozenset().union(*(mapping.text_ids for mapping in self.mappings)),
            "day-first" if any(mapping.shows_day_first for mapping in self.mappings) else "month-first",
            spark_splits=any(file.reader.file.spark_key is not None for file in self.files),
            values=self._first_rules(),
        )
        events, allowed = EventWeights.parse(self.settings.event_weights), self.settings.max_bad_rows
        while True:
            route = self.route(exchange, assumptions)
            scan_task = _scan_task(route.read, Validator(assumptions, "time" in roles, allowed, events), task)
            with spark_files.data_errors_explained(self.origin["data"]):
                rows = exchange.scan("Reading ratings", route.partitions, scan_task, route.n_tasks)
                output = then(rows, assumptions.values.duplicates)
                summaries = {REPORT: ScanReport()} | exchange.summaries(output)
            report = summaries[REPORT]
            self._check_unchanged()
            if self.fallback and (error := report.errors.get(UnreachableError)):
                output.release()
                log.info("%s The rows go through Spark instead.", error)
                return self.fallback().scan(exchange, task, then)
            scale, revised = self._scale(report.values), revise(assumptions, report)
            if revised == assumptions and not report.has_failed:  # otherwise the tasks may have stopped early
                revised = replace(assumptions, values=scale.rules)
            if revised == assumptions:
                break
            output.release()
            assumptions = revised
        if report.has_failed and not report.errors:
            raise too_many_bad_rows(exchange.spark, report.bad_rows[0], self.files, allowed)
        scan = conclude(output, summaries, assumptions, roles, scale, self.origin["data"])
        return replace(
            scan, notes=list(notes.on_values(report, assumptions, scale, self.mappings[0], events))
        )

    @property
    def value_kind(self) -> ValueKind:
        kind = self.mappings[0].value_kind
        return "as given" if self.as_given and kind in ("marks", "unknown") else kind

    def _scale(self, values: ValueCounts) -> ScaleDecision:
        return decide_scale(values, self.value_kind, self.settings.rating_scale, self.settings.duplicates)

    def _first_rules(self) -> ValueRules:
        """From the first file's first ratings. Only the whole input can show that a value is a stray one."""
        mapping = self.mappings[0]
        head = self.files[0].reader.first_rows if self.files else {}
        cells = head.get(mapping.columns.get("rating", ""), [])
        values = np.array([parse_number(cell, mapping.decimal) for cell in cells], float)
        rules = self._scale(ValueCounts.of(values[np.isfinite(values)])).rules
        return rules if self.settings.rating_scale else replace(rules, limits=None)

    def _check_unchanged(self) -> None:
        listed = [file.reader.file for file in self.files if file.reader.file.spark_key is None]
        with ThreadPoolExecutor(16) as pool:
            for file, now in zip(listed, pool.map(File.current, listed), strict=True):
                if now != file:
                    raise DataError(
                        f"{file.path} changed while it was read. Run the job again, or on a copy."
                    )


def _scan_task(
    read: Callable[..., Any], new: Validator, task: RatingsTask
) -> Callable[[int, Batches], Blocks]:
    def scan_task(index: int, batches: Batches) -> Blocks:
        validator = deepcopy(new)
        yield from task(index, validator.clean_tables(read(batches)))
        yield REPORT, validator.report

    return scan_task


def open_ratings(spark: SparkSession, settings: InputSettings) -> RatingSource:
    if settings.data is None:
        raise SettingsError("--data is required: name a ratings file, a folder, a table or a MovieLens set.")
    if settings.data == FRAME:
        raise SettingsError("This model was fitted to a DataFrame, so --data must name the ratings.")
    options = _options_of(settings)
    if settings.data.startswith(locate.TABLE):
        origin = locate.origin(settings.data, options, None)
        source = _from_frame(spark_files.open_table(spark, settings.data), settings, origin, ["time"])
    else:
        found = locate.locate(spark, settings.data, "--data")
        files = lakehouse.current_rows(spark, found, locate.rating_files(found))
        if isinstance(files, list):
            origin = locate.origin(found.name, options, locate.state_of(found, files))
            source = _from_files(spark, files, settings, origin)
        else:
            source = _from_frame(files, settings, locate.origin(found.name, options, None), ["time"])
    mapping = source.mappings[0]
    if not source.origin["simulated"]:
        for line in notes.on_columns(source.origin["data"], source.mappings, source.files, settings):
            log.info("%s", printable(line))
    is_titled = settings.title_column in (None, NONE) or "title" in mapping.columns
    if not is_titled and read_catalog(spark, settings) is None:
        raise DataError(f"--title-column {settings.title_column}: {mapping.name} has no such column.")
    return source


def frame_source(
    frame: DataFrame, settings: InputSettings | None = None, as_given: bool = False
) -> RatingSource:
    """A caller's own frame. Its ids keep their type, and typed columns go straight to the validator."""
    settings = settings or InputSettings.parse({})
    origin = locate.origin(FRAME, _options_of(settings), None)
    return replace(_from_frame(frame, settings, origin, []), as_given=as_given)


def _options_of(settings: InputSettings) -> dict[str, Any]:
    return settings.model_dump(
        include=set(InputSettings.model_fields) - {"data", "items"}, exclude_defaults=True
    )


def _from_files(
    spark: SparkSession, listed: list[File], settings: InputSettings, origin: dict[str, Any]
) -> RatingSource:
    needs_spark = listed[0].spark_key is not None
    if needs_spark and not all(file.is_text for file in listed):
        frame = spark_files.read_frame(spark, listed, origin["data"])
        return _from_frame(frame, settings, origin, ["time", *REQUIRED])
    files = open_files(spark, listed, settings)
    where = settings.where and FileCondition.analyze(spark, settings.where, files[0], settings.decimal)
    to_read = [where.with_its_columns(file) for file in files] if where else files

    def route(exchange: Exchange, assumptions: Assumptions, upload: bool = False) -> Route:
        if needs_spark:
            rows = routes.from_lines(spark, to_read, assumptions.spark_splits)
        else:
            rows = routes.uploaded(exchange, to_read) if upload else routes.direct(to_read, exchange.cores)
        return where.apply(spark, rows, files, assumptions.date_order) if where else rows

    def fallback() -> RatingSource:
        if not listed[0].s3 and not is_mounted_volume(listed[0].path):  # then Spark lacks them too
            return replace(source, route=partial(route, upload=True), fallback=None)
        found = locate.locate(spark, origin["data"], "--data", through_spark=True)
        rows = lakehouse.current_rows(spark, found, locate.rating_files(found))
        if isinstance(rows, list):
            return _from_files(spark, rows, settings, origin)
        return _from_frame(rows, settings, origin, ["time"])

    mappings, n_rows = [file.mapping for file in files], sum(file.estimated_rows for file in files)
    source = RatingSource(origin, mappings, route, lambda: n_rows, settings, files, fallback)
    return source


def _from_frame(
    frame: DataFrame, settings: InputSettings, origin: dict[str, Any], sampled_roles: Sequence[str]
) -> RatingSource:
    """The first rows decide how to read a rating, event or time that is text, and `sampled_roles`.

    Those may hold what their type does not show: 20240131 as a date, or integer ids in a file's strings.
    """
    frame = spark_files.with_nested_fields(frame)
    name, text = origin["data"], [column for column, kind in frame.dtypes if kind == "string"]
    head: FirstRows = {column: [] for column, kind in frame.dtypes if not kind.startswith("struct")}
    roles = map_columns(name, head, settings).columns
    sampled = {roles[role] for role in sampled_roles if role in roles}
    sampled |= {roles[role] for role in ("rating", "event", "time") if roles.get(role) in text}
    sampled |= set(mentioned(settings.where or "", text))
    head = {**head, **spark_files.first_rows(frame, sorted(sampled), name)}
    mapping = map_columns(name, head, settings)
    text_ids = {
        role
        for role in REQUIRED
        if role not in sampled_roles and dict(frame.dtypes)[roles[role]] in ("string", "binary")
    }
    mapping = replace(mapping, text_ids=mapping.text_ids | text_ids)
    route = routes.from_frame(select_roles(frame, mapping, settings.where, head), mapping)
    return RatingSource(origin, [mapping], lambda *_: route, frame.count, settings)
