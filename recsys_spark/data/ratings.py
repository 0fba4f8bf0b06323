"""A source of ratings: opened by a look at its head, and read by one scan."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from recsys_spark.data import locate, routes, where
from recsys_spark.data.catalog import read_catalog
from recsys_spark.data.columns import REQUIRED
from recsys_spark.data.files import File
from recsys_spark.data.findings import REPORT, Scan, conclude, revise
from recsys_spark.data.layout import HEAD_ROWS
from recsys_spark.data.parts import Part, describe, describe_files, head_of, numeric_columns, text_id_roles
from recsys_spark.data.routes import Route, UnreachableError
from recsys_spark.data.spark_files import explained, open_table
from recsys_spark.data.validate import Guesses, Reading, ScanReport, Validator
from recsys_spark.engine.exchange import Batches, Blocks, Exchange, StageOutput
from recsys_spark.engine.storage import is_mounted_volume, literal_path
from recsys_spark.errors import DataError, SettingsError
from recsys_spark.settings.input import NONE, InputSettings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

log = logging.getLogger(__name__)

Cut = Callable[[int, Iterator[pa.Table]], Blocks]  # takes a task's index, and its clean ratings


@dataclass
class RatingSource:
    origin: dict[str, Any]
    readings: Sequence[Reading]
    guesses: Guesses
    route: Callable[[Exchange, Guesses], Route]
    count_rows: Callable[[], int]
    max_bad_rows: int = 0
    files: Sequence[File] = ()  # those that tasks open themselves
    fallback: Callable[[], RatingSource] | None = None  # the same ratings, for tasks that cannot

    @cached_property
    def estimated_rows(self) -> int:
        return self.count_rows()

    def scan(self, exchange: Exchange, cut: Cut, then: Callable[[StageOutput], StageOutput]) -> Scan:
        """Run `cut` on the tables of clean ratings, and the stages that `then` chains to it, as one query.

        The tables have `user_id` and `item_id`, and, where the input does, `rating` and `timestamp`
        (epoch milliseconds, `NO_TIME` if missing). They have no nulls, and may repeat a pair.
        """
        roles = {role for reading in self.readings for role in reading.columns}
        guesses = self.guesses
        if any(reading.shows_day_first for reading in self.readings):
            guesses = replace(guesses, date_order="day-first")
        while True:
            route = self.route(exchange, guesses)
            task = _scan_task(route.read, Validator(guesses, "time" in roles, self.max_bad_rows), cut)
            output = then(exchange.scan("Reading ratings", route.partitions, task, route.n_tasks))
            summaries = {REPORT: ScanReport()} | exchange.summaries(output)
            self._check_unchanged()
            if self.fallback and (error := summaries[REPORT].errors.get(UnreachableError)):
                output.release()
                log.info("%s The rows go through Spark instead.", error)
                return self.fallback().scan(exchange, cut, then)
            revised = revise(guesses, summaries[REPORT])
            if revised == guesses:
                return conclude(output, summaries, guesses, roles, self.origin["data"])
            output.release()
            guesses = revised

    def _check_unchanged(self) -> None:
        with ThreadPoolExecutor(16) as pool:
            for file, now in zip(self.files, pool.map(File.current, self.files), strict=True):
                if now != file:
                    raise DataError(
                        f"{file.path} changed while it was read. Run the job again, or on a copy."
                    )


def _scan_task(read: Callable[..., Any], blank: Validator, cut: Cut) -> Callable[[int, Batches], Blocks]:
    def task(index: int, batches: Batches) -> Blocks:
        validator = deepcopy(blank)
        yield from cut(index, validator.clean_tables(read(batches)))
        yield REPORT, validator.report

    return task


def open_ratings(spark: SparkSession, settings: InputSettings) -> RatingSource:
    if settings.data is None:
        raise SettingsError("--data is required: name a ratings file, a folder, a table or a MovieLens set.")
    options = settings.model_dump(
        include=set(InputSettings.model_fields) - {"data", "items"}, exclude_defaults=True
    )
    if settings.data.startswith(locate.TABLE):
        origin = locate.origin(settings.data, options, None)
        source = _from_frame(open_table(spark, settings.data), settings, origin)
    else:
        located = locate.locate(spark, settings.data, "--data")
        files = locate.rating_files(located)
        origin = locate.origin(located.name, options, locate.state_of(located, files))
        source = _from_files(spark, files, settings, origin)
    reading = source.readings[0]
    if not source.origin["simulated"]:
        log.info("Reading %s: %s", source.origin["data"], _roles_in_words(reading))
    is_titled = settings.title_column in (None, NONE) or "title" in reading.columns
    if not is_titled and read_catalog(spark, settings) is None:
        raise DataError(f"--title-column {settings.title_column}: {reading.name} has no such column.")
    return source


def frame_source(frame: DataFrame) -> RatingSource:
    """A caller's own frame. Its ids keep their type."""
    return _from_frame(frame, InputSettings.parse({}), locate.origin("the DataFrame", {}, None))


def _from_files(
    spark: SparkSession, files: list[File], settings: InputSettings, origin: dict[str, Any]
) -> RatingSource:
    if files[0].spark_key is not None and any(file.is_parquet for file in files):
        return _from_frame(_parquet_frame(spark, files, origin["data"]), settings, origin, is_file=True)
    parts = describe_files(spark, files, settings)
    if files[0].spark_key is not None:
        return _from_parts(parts, settings, origin)

    def through_spark() -> RatingSource:
        located = locate.locate(spark, origin["data"], "--data", through_spark=True)
        return _from_files(spark, locate.rating_files(located), settings, origin)

    uploaded = partial(_from_parts, parts, settings, origin, upload=True)
    spark_has_them = files[0].s3 or is_mounted_volume(files[0].path)
    source = _from_parts(parts, settings, origin)
    return replace(source, files=files, fallback=through_spark if spark_has_them else uploaded)


def _from_parts(
    parts: list[Part], settings: InputSettings, origin: dict[str, Any], upload: bool = False
) -> RatingSource:
    condition = where.Condition(settings.where, parts[0].names, parts[0].numeric) if settings.where else None
    read_parts = where.with_mentioned(parts, condition) if condition else parts
    by_spark = parts[0].file.spark_key is not None

    def route(exchange: Exchange, guesses: Guesses) -> Route:
        if by_spark:
            chosen = routes.through_lines(exchange.spark, read_parts, guesses.spark_splits)
        elif upload:
            chosen = routes.uploaded(exchange, read_parts)
        else:
            chosen = routes.direct(read_parts, exchange.cores)
        return (
            where.filtered_files(exchange.spark, chosen, parts, condition, guesses.date_order)
            if condition
            else chosen
        )

    return RatingSource(
        origin,
        [part.reading for part in parts],
        Guesses(frozenset().union(*(part.text_ids for part in parts)), spark_splits=by_spark),
        route,
        count_rows=lambda: sum(part.estimated_rows for part in parts),
        max_bad_rows=settings.max_bad_rows,
    )


def _parquet_frame(spark: SparkSession, files: list[File], name: str) -> DataFrame:
    if text := [file.path for file in files if not file.is_parquet]:
        raise DataError(f"{name} mixes Parquet with text such as {text[0]}. Spark reads one kind at a time.")
    reader = spark.read.option("mergeSchema", True)
    if any("=" in file.folder for file in files):
        reader = reader.option("basePath", re.sub(r"/[^/]*=.*", "", files[0].folder))
    with explained(f"Spark cannot read {name}"):
        frame = reader.parquet(*(literal_path(file.path) for file in files))
        frame.schema  # noqa: B018 (Spark Connect analyzes a plan only when asked)
    return frame


def _from_frame(
    frame: DataFrame, settings: InputSettings, origin: dict[str, Any], is_file: bool = False
) -> RatingSource:
    name, types = origin["data"], dict(frame.dtypes)
    with explained(f"Spark cannot read {name}"):
        as_text = [f"CAST({routes.quoted(column)} AS string) AS {routes.quoted(column)}" for column in types]
        head = head_of([row.asDict() for row in frame.selectExpr(*as_text).take(HEAD_ROWS)], list(types))
    reading = describe(head, True, settings, name)
    if is_file:
        text_ids = text_id_roles(head, reading)
    else:
        text_ids = frozenset(role for role in REQUIRED if types[reading.columns[role]] == "string")
    if settings.where:
        filtered, passes = where.filtered_frame(frame, settings.where, numeric_columns(head))
        route = routes.from_frame(filtered, reading, passes)
    else:
        route = routes.from_frame(frame, reading)
    return RatingSource(
        origin, [reading], Guesses(text_ids), lambda *_: route, frame.count, settings.max_bad_rows
    )


def _roles_in_words(reading: Reading) -> str:
    found = [f"{role} in column {name}" for role, name in reading.columns.items()]
    return ", ".join(found) + ("" if "rating" in reading.columns else "; no rating, so each pair counts 1")
