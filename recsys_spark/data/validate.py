"""The one validator: raw rows, however they were read, to clean ratings and a report on the rest."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.data import cells
from recsys_spark.data.spelling import MISSING, is_number
from recsys_spark.data.times import TimeReader
from recsys_spark.data.titles import SPELLINGS_KEPT, count_titles, most_frequent
from recsys_spark.errors import DataError

NO_TIME = np.iinfo(np.int64).min
PASSES = "passes"  # the column that holds the value of --where, if there is one
CLEAN_NAMES = {"user": "user_id", "item": "item_id", "rating": "rating", "time": "timestamp"}
TABLE_ROWS = 2_000_000
RAGGED = "the row has more or fewer cells than the file has columns"


@dataclass(frozen=True)
class Reading:
    """How to read one file, table or frame."""

    name: str
    columns: dict[str, str]  # by role
    decimal: str | None = None
    time_format: str | None = None
    shows_day_first: bool = False  # among its first dates


@dataclass
class RawRows:
    reading: Reading
    table: pa.Table  # a column for each role
    ragged: Sequence[str] = ()
    show: Callable[[Sequence[int]], list[str]] | None = None  # whole rows, where they can be had

    def shown(self, rows: Sequence[int]) -> list[str]:
        if self.show:
            return self.show(rows)
        columns = self.reading.columns
        return [
            ", ".join(f"{columns[role]}={value}" for role, value in row.items() if role in columns)
            for row in self.table.take(rows).to_pylist()
        ]


@dataclass(frozen=True)
class Guesses:
    """What holds for the whole input, going by its first rows. A scan that disproves one is repeated."""

    text_ids: frozenset[str]  # the roles whose ids are not all integers
    date_order: str = "month-first"
    spark_splits: bool = False  # Spark splits text files at line ends, which no quoted cell spans

    def id_type(self, role: str) -> pa.DataType:
        return pa.string() if role in self.text_ids else pa.int64()


@dataclass
class ScanReport:
    """What one task, or several, found besides clean ratings."""

    max_bad_rows: int = 0
    n_clean: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    malformed: list[dict[str, str]] = field(default_factory=list)  # file, reason, row
    titles: list[pa.Table] = field(default_factory=list)
    text_ids: set[str] = field(default_factory=set)
    dates: dict[str, tuple[str, str]] = field(default_factory=dict)  # kind of date: file, example
    errors: dict[type, DataError] = field(default_factory=dict)  # the first of each class

    def __add__(self, other: "ScanReport") -> "ScanReport":
        titles = self.titles + other.titles
        return ScanReport(
            self.max_bad_rows,
            self.n_clean + other.n_clean,
            self.dropped + other.dropped,
            (self.malformed + other.malformed)[: self.max_bad_rows + 1],
            [most_frequent(titles, SPELLINGS_KEPT)] if titles else [],
            self.text_ids | other.text_ids,
            other.dates | self.dates,
            other.errors | self.errors,
        )


class Validator:
    """One for each task. It stops early when its findings mean that the scan's rows will not be used."""

    def __init__(self, guesses: Guesses, has_times: bool, max_bad_rows: int) -> None:
        self.guesses = guesses
        self.has_times = has_times
        self.report = ScanReport(max_bad_rows)
        self._times = TimeReader(guesses.date_order)

    def clean_tables(self, raw_rows: Iterable[RawRows]) -> Iterator[pa.Table]:
        """Clean ratings, gathered into large tables however small the files are."""
        gathered: list[pa.Table] = []
        n_gathered = 0
        try:
            for raw in raw_rows:
                table = self._clean(raw)
                if table is None or len(self.report.malformed) > self.report.max_bad_rows:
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
        self._reject(raw, [RAGGED] * len(raw.ragged), raw.ragged)
        try:
            rows = _Rows(raw.table)
            if PASSES in rows.columns:
                self._apply_where(rows, raw.reading)
            if not self._read_ids(rows, raw.reading):
                return None
            if "rating" in rows.columns:
                self._read_ratings(rows, raw)
            if self.has_times:
                self._read_times(rows, raw)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            names = ", ".join(raw.reading.columns.values())
            raise DataError(
                f"{raw.reading.name} has a column of an unusable type among {names}: {error}"
            ) from None
        if "title" in rows.columns:
            self.report.titles = count_titles(self.report.titles, rows.columns["item"], rows.columns["title"])
        return pa.table(
            {name: rows.columns[role] for role, name in CLEAN_NAMES.items() if role in rows.columns}
        )

    def _apply_where(self, rows: "_Rows", reading: Reading) -> None:
        if "time" in rows.columns:  # a row may have failed only because its day was taken for the month
            self._milliseconds(rows.columns["time"], reading)
        self._drop(rows, pc.invert(rows.columns[PASSES].fill_null(False)), "left out by --where")

    def _read_ids(self, rows: "_Rows", reading: Reading) -> bool:
        ids = {role: self._ids(rows, role) for role in ("user", "item")}
        if any(column is None or cells.is_text(column.type) for column in ids.values()):
            # Files that were joined end to end repeat their header, which is no reason for text ids.
            user, item = (pc.equal(rows.text(role), reading.columns[role]) for role in ids)
            if self._drop(rows, pc.and_(user, item).fill_null(False), "repeated header"):
                return self._read_ids(rows, reading)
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
        read = cells.text_ids if role in self.guesses.text_ids else cells.integer_ids
        return read(rows.columns[role])

    def _read_ratings(self, rows: "_Rows", raw: RawRows) -> None:
        written = rows.columns["rating"]
        ratings = rows.columns["rating"] = cells.numbers(written, raw.reading.decimal)
        is_finite = pc.is_finite(ratings)
        if cells.count_true(is_finite) < len(ratings):
            self._set_aside(rows, raw, pc.invert(is_finite.fill_null(False)), written, _why_no_rating)

    def _read_times(self, rows: "_Rows", raw: RawRows) -> None:
        written = rows.columns.get("time", pa.nulls(len(rows.columns["user"]), pa.int64()))
        times = self._milliseconds(written, raw.reading)
        rows.columns["time"] = times.fill_null(NO_TIME) if times.null_count else times
        if times.null_count:
            is_unreadable = pc.and_(times.is_null(), cells.trimmed(written, MISSING).is_valid())
            self._set_aside(rows, raw, is_unreadable, written, _why_no_time)

    def _milliseconds(self, written: pa.Array, reading: Reading) -> pa.Array:
        times = self._times.milliseconds(written, reading.time_format)
        for kind, example in self._times.seen.items():
            self.report.dates.setdefault(kind, (reading.name, example))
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
        self._reject(raw, [why(value.strip()) for value in values], raw.shown(rows.positions(mask)[:enough]))
        rows.remove(mask)

    def _reject(self, raw: RawRows, reasons: Sequence[str], shown: Sequence[str]) -> None:
        self.report.malformed += [
            {"file": raw.reading.name, "reason": reason, "row": row}
            for reason, row in zip(reasons, shown, strict=True)
        ]


class _Rows:
    """Columns that shrink together, and remember where in the raw table each row came from."""

    def __init__(self, table: pa.Table) -> None:
        self.columns = {name: cells.one_array(table[name]) for name in table.column_names}
        self._positions: np.ndarray | None = None

    def text(self, role: str) -> pa.Array:
        return self.columns[role].cast(pa.string())

    def blank(self) -> pa.Array:
        """The rows of bare separators that spreadsheets leave."""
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


def _why_no_time(text: str) -> str:
    return f"the time {text!r} is not a known kind of date (pass --time-format, or --time-column none)"
