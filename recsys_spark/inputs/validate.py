"""The one validator: raw rows, however they were read, to clean ratings and a report on the rest."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.arrays import to_numpy
from recsys_spark.errors import DataError
from recsys_spark.inputs import cells
from recsys_spark.inputs.event_titles import SPELLINGS_KEPT, count_titles, most_frequent
from recsys_spark.inputs.events import EventWeights
from recsys_spark.inputs.mapping import ColumnMapping
from recsys_spark.inputs.scale import ValueCounts, ValueRules
from recsys_spark.inputs.spelling import MISSING, is_number
from recsys_spark.inputs.times import TimeReader

NO_TIME = np.iinfo(np.int64).min
PASSES = "passes"  # the column that holds the value of --where, if there is one
CLEAN_NAMES = {"user": "user_id", "item": "item_id", "rating": "rating", "time": "timestamp"}
TABLE_ROWS = 2_000_000
EARLIEST_EPOCH = 10**11  # milliseconds, in 1973. Among written dates, an earlier number is no epoch time


@dataclass(frozen=True)
class BadRow:
    file: str
    reason: str
    row: str  # as the user should see it
    cells: dict[str, str] = field(default_factory=dict)  # by role, to find the row again. Empty if ragged


@dataclass
class RawRows:
    mapping: ColumnMapping
    table: pa.Table  # a column for each role
    ragged: Sequence[tuple[str, str]] = ()  # these two are as in RowBatch
    row_text: Callable[[Sequence[int]], list[str]] | None = None

    def shown(self, rows: Sequence[int]) -> list[str]:
        if self.row_text:
            return self.row_text(rows)
        columns = self.mapping.columns
        return [
            ", ".join(f"{columns[role]}={value}" for role, value in row.items() if role in columns)
            for row in self.table.take(rows).to_pylist()
        ]


@dataclass(frozen=True)
class Assumptions:
    """What the first rows suggest for the whole input. A scan that disproves one is repeated."""

    text_ids: frozenset[str]  # the roles whose ids are not all integers
    date_order: str = "month-first"
    spark_splits: bool = False  # Spark splits text files at line ends, which no quoted cell spans
    values: ValueRules = field(default_factory=ValueRules)

    def id_type(self, role: str) -> pa.DataType:
        return pa.string() if role in self.text_ids else pa.int64()


@dataclass
class ScanReport:
    """What one task, or several, found besides clean ratings."""

    max_bad_rows: int = 0
    n_clean: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    bad_rows: list[BadRow] = field(default_factory=list)
    titles: list[pa.Table] = field(default_factory=list)
    text_ids: set[str] = field(default_factory=set)
    dates: dict[str, tuple[str, str]] = field(default_factory=dict)  # kind of date: file, example
    errors: dict[type, DataError] = field(default_factory=dict)  # the first of each class
    values: ValueCounts = field(default_factory=ValueCounts)
    event_types: Counter[str] = field(default_factory=Counter)
    n_undated: int = 0

    @property
    def has_failed(self) -> bool:
        return bool(self.errors) or len(self.bad_rows) > self.max_bad_rows

    def __add__(self, other: "ScanReport") -> "ScanReport":
        titles = self.titles + other.titles
        return ScanReport(
            self.max_bad_rows,
            self.n_clean + other.n_clean,
            self.dropped + other.dropped,
            (self.bad_rows + other.bad_rows)[: self.max_bad_rows + 1],
            [most_frequent(titles, SPELLINGS_KEPT)] if titles else [],
            self.text_ids | other.text_ids,
            other.dates | self.dates,
            other.errors | self.errors,
            self.values + other.values,
            self.event_types + other.event_types,
            self.n_undated + other.n_undated,
        )


class Validator:
    """One for each task. It stops early once the scan is sure to fail or be repeated."""

    def __init__(
        self, assumptions: Assumptions, has_times: bool, max_bad_rows: int, events: EventWeights | None = None
    ) -> None:
        self.events = events or EventWeights()
        self.assumptions = assumptions
        self.has_times = has_times
        self.report = ScanReport(max_bad_rows)
        self._times = TimeReader(assumptions.date_order)

    def clean_tables(self, raw_rows: Iterable[RawRows]) -> Iterator[pa.Table]:
        """Clean ratings, gathered into large tables however small the files are."""
        gathered: list[pa.Table] = []
        n_gathered = 0
        try:
            for raw in raw_rows:
                table = self._clean(raw)
                if table is None or self.report.has_failed:
                    return
                if n_gathered and n_gathered + len(table) > TABLE_ROWS:
                    yield pa.concat_tables(gathered)
                    gathered, n_gathered = [], 0
                gathered.append(table)
                n_gathered += len(table)
                self.report.n_clean += len(table)
        except DataError as error:
            self.report.errors[type(error)] = error
            return
        if n_gathered:
            yield pa.concat_tables(gathered)

    def _clean(self, raw: RawRows) -> pa.Table | None:
        """None if ids that were taken for integers are not."""
        self.report.bad_rows += [BadRow(raw.mapping.name, reason, text) for reason, text in raw.ragged]
        try:
            rows = _Rows(raw.table)
            if PASSES in rows.columns:
                self._apply_where(rows, raw.mapping)
            if not self._read_ids(rows, raw.mapping):
                return None
            if "rating" in rows.columns:
                self._read_ratings(rows, raw)
            if self.has_times:
                self._read_times(rows, raw)
            if "event" in rows.columns:
                self._weigh_events(rows, raw)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            names = ", ".join(raw.mapping.columns.values())
            raise DataError(
                f"{raw.mapping.name} has a column of an unusable type among {names}: {error}"
            ) from None
        if "title" in rows.columns:
            self.report.titles = count_titles(self.report.titles, rows.columns["item"], rows.columns["title"])
        return pa.table(
            {name: rows.columns[role] for role, name in CLEAN_NAMES.items() if role in rows.columns}
        )

    def _apply_where(self, rows: "_Rows", mapping: ColumnMapping) -> None:
        if "time" in rows.columns:  # a row may have failed only because its day was taken for the month
            self._milliseconds(rows.columns["time"], mapping)
        self._drop(rows, pc.invert(rows.columns[PASSES].fill_null(False)), "left out by --where")

    def _read_ids(self, rows: "_Rows", mapping: ColumnMapping) -> bool:
        ids = {role: self._ids(rows, role) for role in ("user", "item")}
        if any(column is None or cells.is_text(column.type) for column in ids.values()):
            # Files that were joined end to end repeat their header, which is no reason for text ids.
            user, item = (pc.equal(rows.text(role), mapping.columns[role]) for role in ids)
            if self._drop(rows, pc.and_(user, item).fill_null(False), "repeated header"):
                return self._read_ids(rows, mapping)
        if wrong := {role for role, column in ids.items() if column is None}:
            self.report.text_ids |= wrong
            return False
        is_blank = rows.blank() if ids["user"].null_count else None  # type: ignore[union-attr]
        rows.columns |= ids
        if is_blank is not None:
            rows.remove(is_blank)
        for role in ids:
            if rows.columns[role].null_count:
                self._drop(rows, rows.columns[role].is_null(), f"no {role}")
        return True

    def _ids(self, rows: "_Rows", role: str) -> pa.Array | None:
        if role in self.assumptions.text_ids:
            return cells.text_ids(rows.columns[role], cells.NO_USER if role == "user" else cells.NO_ITEM)
        return cells.integer_ids(rows.columns[role])

    def _read_ratings(self, rows: "_Rows", raw: RawRows) -> None:
        written = rows.columns["rating"]
        ratings = rows.columns["rating"] = cells.numbers(written, raw.mapping.decimal)
        is_finite = pc.is_finite(ratings)
        if cells.count_true(is_finite) < len(ratings):
            self._set_aside(rows, raw, pc.invert(is_finite.fill_null(False)), written, _why_no_rating)
        ratings, rules = rows.columns["rating"], self.assumptions.values
        values = to_numpy(ratings)
        self.report.values += ValueCounts.of(values)
        if rules.unrated:
            rows.columns["rating"] = pa.array(np.where(values == rules.unrated, 0, values))
        if rules.limits:
            is_off = ((values < rules.limits[0]) | (values > rules.limits[1])) & (values != rules.unrated)
            self._set_aside(rows, raw, pa.array(is_off), ratings, partial(_why_off_scale, rules.limits[1]))

    def _weigh_events(self, rows: "_Rows", raw: RawRows) -> None:
        weights = self.events.weigh(rows.columns["event"], self.report.event_types, raw.mapping.name)
        counts = rows.columns.get("rating")
        rows.columns["rating"] = weights if counts is None else pc.multiply(weights, counts)

    def _read_times(self, rows: "_Rows", raw: RawRows) -> None:
        written = rows.columns.get("time", pa.nulls(len(rows.columns["user"]), pa.int64()))
        times = self._milliseconds(written, raw.mapping)
        if raw.mapping.has_dates and (pc.min(times).as_py() or 0) < EARLIEST_EPOCH:
            are_numbers = cells.numbers(cells.as_text(written)).is_valid()
            times = pc.if_else(pc.and_(are_numbers, pc.less(times, EARLIEST_EPOCH)), None, times)
        rows.columns["time"] = times.fill_null(NO_TIME) if times.null_count else times
        if times.null_count:
            is_unreadable = pc.and_(times.is_null(), cells.trimmed(written, MISSING).is_valid())
            self.report.n_undated += times.null_count - cells.count_true(is_unreadable)
            self._set_aside(rows, raw, is_unreadable, written, _why_no_time)

    def _milliseconds(self, written: pa.Array, mapping: ColumnMapping) -> pa.Array:
        times = self._times.milliseconds(written, mapping.time_format)
        for kind, example in self._times.seen.items():
            self.report.dates.setdefault(kind, (mapping.name, example))
        return times

    def _drop(self, rows: "_Rows", mask: pa.Array, reason: str) -> int:
        if count := cells.count_true(mask):
            self.report.dropped[reason] += count
            rows.remove(mask)
        return count

    def _set_aside(
        self, rows: "_Rows", raw: RawRows, mask: pa.Array, written: pa.Array, why: Callable[[str], str]
    ) -> None:
        if not cells.count_true(mask):
            return
        enough = self.report.max_bad_rows + 1
        values = written.filter(mask)[:enough].cast(pa.string()).fill_null("").to_pylist()
        positions = rows.positions(mask)[:enough]
        taken = {role: cells.as_text(raw.table[role].take(positions)) for role in raw.mapping.columns}
        for value, text, row in zip(values, raw.shown(positions), pa.table(taken).to_pylist(), strict=True):
            by_role = {role: cell or "" for role, cell in row.items()}
            self.report.bad_rows.append(BadRow(raw.mapping.name, why(value.strip()), text, by_role))
        rows.remove(mask)


class _Rows:
    """Columns that shrink together, and remember where in the raw table each row came from."""

    def __init__(self, table: pa.Table) -> None:
        self.columns = {name: cells.one_array(table[name]) for name in table.column_names}
        self._positions: np.ndarray | None = None

    def text(self, role: str) -> pa.Array:
        return self.columns[role].cast(pa.string())

    def blank(self) -> pa.Array:
        """Which rows hold nothing but separators, as spreadsheets write them."""
        values = [cells.trimmed(column) for role, column in self.columns.items() if role != PASSES]
        return pc.coalesce(*values).is_null()

    def positions(self, mask: pa.Array) -> list[int]:
        return self._selected(mask).tolist()

    def remove(self, mask: pa.Array) -> None:
        keep = pc.invert(mask)
        self._positions = self._selected(keep)
        self.columns = {role: column.filter(keep) for role, column in self.columns.items()}

    def _selected(self, mask: pa.Array) -> np.ndarray:
        here = np.flatnonzero(mask.to_numpy(zero_copy_only=False))
        return here if self._positions is None else self._positions[here]


def _why_no_rating(text: str) -> str:
    if not text:
        return "the rating is empty"
    if "," in text and is_number(text):
        return f"the rating {text!r} reads two ways (pass --decimal comma or --decimal point)"
    return f"the rating {text!r} is not a finite number"


def _why_off_scale(high: float, text: str) -> str:
    return (
        f"the rating {text} is off the scale that ends at {high:g} (--rating-scale sets another, or counts)"
    )


def _why_no_time(text: str) -> str:
    if is_number(text):
        return (
            f"the time {text!r} is a number that is no date (for serial days, pass --time-format spreadsheet)"
        )
    return f"the time {text!r} is not a known kind of date (pass --time-format, or --time-column none)"
