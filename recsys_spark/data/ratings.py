"""A source of ratings: opened by a look at its head, and read by one scan."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from recsys_spark.data import locate, routes, where
from recsys_spark.data.catalog import read_catalog
from recsys_spark.data.columns import REQUIRED
from recsys_spark.data.files import File, literal
from recsys_spark.data.findings import Scan, conclude, revise
from recsys_spark.data.layout import HEAD_ROWS
from recsys_spark.data.parts import Part, describe, describe_files, head_of, numeric_columns, text_id_roles
from recsys_spark.data.routes import Route
from recsys_spark.data.spark_files import explained, open_table
from recsys_spark.data.validate import Guesses, Reading, Validator
from recsys_spark.errors import DataError, SettingsError
from recsys_spark.runtime.workspace import TO_DRIVER, Batches, Workspace, Yielded
from recsys_spark.settings.input import NONE, InputSettings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

log = logging.getLogger(__name__)

Cut = Callable[[pa.Table], Iterable[tuple[int, Any]]]


@dataclass
class RatingSource:
    origin: dict[str, Any]
    readings: Sequence[Reading]
    guesses: Guesses
    route: Callable[[Workspace, Guesses], Route]
    count_rows: Callable[[], int]
    max_bad_rows: int = 0

    @cached_property
    def estimated_rows(self) -> int:
        return self.count_rows()

    def scan(self, work: Workspace, cut: Cut) -> Scan:
        """Shelve what `cut` makes of each table of clean ratings.

        The tables have `user_id` and `item_id`, and, where the input does, `rating` and `timestamp`
        (epoch milliseconds, `NO_TIME` if missing). They have no nulls, and may repeat a pair.
        """
        roles = {role for reading in self.readings for role in reading.columns}
        guesses = self.guesses
        if any(reading.shows_day_first for reading in self.readings):
            guesses = replace(guesses, date_order="day-first")
        while True:
            route = self.route(work, guesses)
            task = _scan_task(route.read, Validator(guesses, "time" in roles, self.max_bad_rows), cut)
            shelf = work.run("Reading ratings", route.tasks, task, route.n_tasks)
            tallies = list(shelf.notes())
            revised = revise(guesses, tallies)
            if revised == guesses:
                return conclude(shelf, tallies, guesses, roles, self.origin["data"], self.max_bad_rows)
            shelf.release()
            guesses = revised


def _scan_task(read: Callable[..., Any], blank: Validator, cut: Cut) -> Callable[[Batches], Yielded]:
    def task(batches: Batches) -> Yielded:
        validator = deepcopy(blank)
        for table in validator.clean_tables(read(batches)):
            yield from cut(table)
        yield TO_DRIVER, validator.tally

    return task


def open_ratings(spark: SparkSession, settings: InputSettings) -> RatingSource:
    if settings.data is None:
        raise SettingsError("--data is required: name a ratings file, a folder, a table or a MovieLens set.")
    options = settings.model_dump(
        include=set(InputSettings.model_fields) - {"data", "items"}, exclude_defaults=True
    )
    if settings.data.startswith(locate.TABLE):
        frame, state = open_table(spark, settings.data)
        source = _from_frame(frame, settings, locate.origin(settings.data, options, state))
    else:
        located = locate.locate(spark, settings.data, "--data")
        files = locate.rating_files(located)
        origin = locate.origin(located.name, options, locate.state_of(located.name, files))
        if files[0].spark_key is not None and any(file.is_parquet for file in files):
            source = _from_frame(_parquet_frame(spark, files, located), settings, origin, is_file=True)
        else:
            source = _from_parts(describe_files(spark, files, settings), located, settings, origin)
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


def _from_parts(
    parts: list[Part], located: locate.Located, settings: InputSettings, origin: dict[str, Any]
) -> RatingSource:
    condition = where.Condition(settings.where, parts[0].names, parts[0].numeric) if settings.where else None
    read_parts = where.with_mentioned(parts, condition) if condition else parts
    by_spark = parts[0].file.spark_key is not None

    def route(work: Workspace, guesses: Guesses) -> Route:
        if by_spark:
            chosen = routes.through_lines(work.spark, read_parts, guesses.spark_splits)
        elif located.tasks_can_open:
            chosen = routes.direct(read_parts, work.cores)
        else:
            chosen = routes.uploaded(work.spark, read_parts, work.cores)
        return (
            where.filtered_files(work.spark, chosen, parts, condition, guesses.date_order)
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


def _parquet_frame(spark: SparkSession, files: list[File], located: locate.Located) -> DataFrame:
    if text := [file.path for file in files if not file.is_parquet]:
        raise DataError(
            f"{located.name} mixes Parquet with text such as {text[0]}. Spark reads one kind at a time."
        )
    reader = spark.read.option("mergeSchema", True)
    if any("=" in file.folder for file in files):
        reader = reader.option("basePath", re.sub(r"/[^/]*=.*", "", files[0].folder))
    with explained(f"Spark cannot read {located.name}"):
        frame = reader.parquet(*literal(file.path for file in files))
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
