"""A source of ratings. Opening it reads only its first rows, and one scan reads the rest."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from recsys_spark.engine.exchange import Batches, Blocks, Exchange, StageOutput
from recsys_spark.engine.storage import is_mounted_volume
from recsys_spark.errors import DataError, SettingsError
from recsys_spark.inputs import locate, routes, spark_files
from recsys_spark.inputs.bad_rows import too_many_bad_rows
from recsys_spark.inputs.catalog import read_catalog
from recsys_spark.inputs.columns import REQUIRED, ColumnMapping, map_columns
from recsys_spark.inputs.condition import mentioned
from recsys_spark.inputs.files import File
from recsys_spark.inputs.formats.base import FirstRows
from recsys_spark.inputs.ratings_files import RatingsFile, open_files
from recsys_spark.inputs.routes import Route, UnreachableError
from recsys_spark.inputs.scan import REPORT, Scan, conclude, revise
from recsys_spark.inputs.validate import Assumptions, ScanReport, Validator
from recsys_spark.inputs.where import FileCondition, select_roles
from recsys_spark.settings.input import NONE, InputSettings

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
    max_bad_rows: int = 0
    files: Sequence[RatingsFile] = ()
    fallback: Callable[[], RatingSource] | None = None  # the same ratings, if tasks cannot open the files

    @cached_property
    def estimated_rows(self) -> int:
        return self.count_rows()

    def scan(self, exchange: Exchange, task: RatingsTask, then: Callable[[StageOutput], StageOutput]) -> Scan:
        """Run `task` on the tables of clean ratings, and the stages that `then` chains to it, as one query.

        The tables have `user_id` and `item_id`, and, where the input does, `rating` and `timestamp`
        (epoch milliseconds, `NO_TIME` if missing). They have no nulls, and may repeat a pair.
        """
        roles = {role for mapping in self.mappings for role in mapping.columns}
        assumptions = Assumptions(
            frozenset().union(*(mapping.text_ids for mapping in self.mappings)),
            "day-first" if any(mapping.shows_day_first for mapping in self.mappings) else "month-first",
            spark_splits=any(file.reader.file.spark_key is not None for file in self.files),
        )
        while True:
            route = self.route(exchange, assumptions)
            scan_task = _scan_task(
                route.read, Validator(assumptions, "time" in roles, self.max_bad_rows), task
            )
            with spark_files.data_errors_explained(self.origin["data"]):
                output = then(exchange.scan("Reading ratings", route.partitions, scan_task, route.n_tasks))
                summaries = {REPORT: ScanReport()} | exchange.summaries(output)
            report = summaries[REPORT]
            self._check_unchanged()
            if self.fallback and (error := report.errors.get(UnreachableError)):
                output.release()
                log.info("%s The rows go through Spark instead.", error)
                return self.fallback().scan(exchange, task, then)
            if (revised := revise(assumptions, report)) == assumptions:
                break
            output.release()
            assumptions = revised
        if len(report.bad_rows) > self.max_bad_rows and not report.errors:
            raise too_many_bad_rows(exchange.spark, report.bad_rows[0], self.files, self.max_bad_rows)
        return conclude(output, summaries, assumptions, roles, self.origin["data"])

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
    options = settings.model_dump(
        include=set(InputSettings.model_fields) - {"data", "items"}, exclude_defaults=True
    )
    if settings.data.startswith(locate.TABLE):
        origin = locate.origin(settings.data, options, None)
        source = _from_frame(spark_files.open_table(spark, settings.data), settings, origin, ["time"])
    else:
        found = locate.locate(spark, settings.data, "--data")
        files = locate.rating_files(found)
        origin = locate.origin(found.name, options, locate.state_of(found, files))
        source = _from_files(spark, files, settings, origin)
    mapping = source.mappings[0]
    if not source.origin["simulated"]:
        log.info("Reading %s: %s", source.origin["data"], _roles_in_words(mapping))
    is_titled = settings.title_column in (None, NONE) or "title" in mapping.columns
    if not is_titled and read_catalog(spark, settings) is None:
        raise DataError(f"--title-column {settings.title_column}: {mapping.name} has no such column.")
    return source


def frame_source(frame: DataFrame) -> RatingSource:
    """A caller's own frame. Its ids keep their type, and typed columns go straight to the validator."""
    return _from_frame(frame, InputSettings.parse({}), locate.origin("the DataFrame", {}, None), [])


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
        return _from_files(spark, locate.rating_files(found), settings, origin)

    mappings, n_rows = [file.mapping for file in files], sum(file.estimated_rows for file in files)
    source = RatingSource(origin, mappings, route, lambda: n_rows, settings.max_bad_rows, files, fallback)
    return source


def _from_frame(
    frame: DataFrame, settings: InputSettings, origin: dict[str, Any], sampled_roles: Sequence[str]
) -> RatingSource:
    """The first rows decide how to read a rating or time that is text, and the columns of `sampled_roles`.

    Those may hold what their type does not show: 20240131 as a date, or integer ids in a file's strings.
    """
    name, text = origin["data"], [column for column, kind in frame.dtypes if kind == "string"]
    head: FirstRows = {column: [] for column in frame.columns}
    roles = map_columns(name, head, settings).columns
    sampled = {roles[role] for role in sampled_roles if role in roles}
    sampled |= {roles[role] for role in ("rating", "time") if roles.get(role) in text}
    sampled |= set(mentioned(settings.where or "", text))
    head = {**head, **spark_files.first_rows(frame, sorted(sampled), name)}
    mapping = map_columns(name, head, settings)
    text_ids = {role for role in REQUIRED if role not in sampled_roles and roles[role] in text}
    mapping = replace(mapping, text_ids=mapping.text_ids | text_ids)
    route = routes.from_frame(select_roles(frame, mapping, settings.where, head), mapping)
    return RatingSource(origin, [mapping], lambda *_: route, frame.count, settings.max_bad_rows)


def _roles_in_words(mapping: ColumnMapping) -> str:
    found = [f"{role} in column {name}" for role, name in mapping.columns.items()]
    return ", ".join(found) + ("" if "rating" in mapping.columns else "; no rating, so each pair counts 1")
