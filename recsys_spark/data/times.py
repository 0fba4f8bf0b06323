"""Times, as numbers or written dates, to epoch milliseconds. A time with no zone is taken as UTC."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.data.cells import is_text, numbers, trimmed, try_cast
from recsys_spark.data.spelling import MISSING, name_key, parse_number

DAY = 86_400_000
SPREADSHEET_EPOCH = 25_569  # 1970-01-01, in days
# Epoch seconds reach 1e11 in the year 5138, and milliseconds passed it in 1973.
UNIT_BOUNDS = np.array([1e11, 1e14, 1e17])
MILLISECONDS_PER_UNIT = np.array([1e3, 1, 1e-3, 1e-6])
GIVEN_UNITS = {"seconds": 1000, "milliseconds": 1, "spreadsheet": DAY}
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

_WRITTEN_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ]) ?(?P<b>\d{1,2}|[a-z]{3,9})[-/., ]+(?P<c>\d{1,4})"
    r"(?:[t, ]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
)


def usual_time_format(name: str, cells: Sequence[str]) -> str | None:
    """The format of numbers that are dates rather than epoch times, going by a column's first cells."""
    values = [value for cell in cells[:20] if (value := parse_number(cell)) is not None]
    if not values:
        return None
    for pattern, scale in (("%Y%m%d", 1), ("%Y%m%d%H%M%S", 10**6)):
        days = [value // scale for value in values]
        if all(
            1900 <= day // 10**4 < 2100 and 1 <= day // 100 % 100 <= 12 and 1 <= day % 100 <= 31
            for day in days
        ):
            return pattern
    is_dated = "date" in name_key(name) or any(value % 1 for value in values)
    return "spreadsheet" if is_dated and all(20_000 < value < 80_000 for value in values) else None


def shows_day_first(cells: Sequence[str]) -> bool:
    return any(re.match(r"(1[3-9]|2\d|3[01])[-/]\d", cell) for cell in cells)


@dataclass
class TimeReader:
    """Reads columns of times, and remembers what they showed about the order of day and month."""

    order: str = "month-first"  # for dates that could be either
    # An example of each kind of date seen: "day-first", "month-first" and "either".
    seen: dict[str, str] = field(default_factory=dict)

    def milliseconds(self, column: pa.Array, time_format: str | None) -> pa.Array:
        """int64, with null for a time that is missing or cannot be read."""
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return _from_timestamps(column)
        if time_format and "%" in time_format:
            text = trimmed(column, MISSING)
            return _from_timestamps(pc.strptime(text, time_format, "ms", error_is_null=True))
        if not is_text(column.type):
            return _from_numbers(column, time_format)
        if (typed := _plainly_typed(column)) is not None:
            return self.milliseconds(typed, time_format)
        text = trimmed(column, MISSING)
        if (typed := _plainly_typed(text)) is not None:
            return self.milliseconds(typed, time_format)
        times = self._from_day_and_clock(text, time_format)
        return self._from_spellings(text, time_format) if times is None else times

    def _from_day_and_clock(self, text: pa.Array, time_format: str | None) -> pa.Array | None:
        """A shortcut: times seldom repeat, but days do, and Arrow reads a clock quickly."""
        halves = pc.split_pattern(pc.replace_substring(text, "T", " "), " ", max_splits=1, reverse=True)
        if pc.min(pc.list_value_length(halves)).as_py() != 2:
            return None
        clocks = pc.list_element(halves, 1)
        if not pc.all(pc.match_substring(clocks, ":")).as_py():
            return None
        on_first_day = pc.binary_join_element_wise("1970-01-01", clocks, " ")
        typed = try_cast(on_first_day, pa.timestamp("ms"))
        since_midnight = self._from_spellings(on_first_day, None) if typed is None else typed.cast(pa.int64())
        times = pc.add(self._from_spellings(pc.list_element(halves, 0), time_format), since_midnight)
        return times if times.null_count == text.null_count else None

    def _from_spellings(self, column: pa.Array, time_format: str | None) -> pa.Array:
        coded = column.dictionary_encode()
        text = pc.utf8_lower(coded.dictionary)
        dates = self._from_written(text, time_format)
        undated = pc.if_else(dates.is_null(), text, None)
        return pc.coalesce(dates, _from_numbers(numbers(undated), time_format)).take(coded.indices)

    def _from_written(self, text: pa.Array, time_format: str | None) -> pa.Array:
        found = pc.extract_regex(text, _WRITTEN_DATE)
        parts = dict(zip([part.name for part in found.type], found.flatten(), strict=True))
        year, month, day = self._calendar_fields(parts, text, time_format)

        hour, minute, second, zone_hour, zone_minute = (
            _field(parts[name]) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
        )
        hour = np.where(_equals(parts["half"], ""), hour, hour % 12 + 12 * _equals(parts["half"], "pm"))
        zone = (zone_hour * 60 + zone_minute) * np.where(_equals(parts["sign"], "-"), -1, 1)

        months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
        dates = months.astype("datetime64[D]") + (day - 1).astype(np.int64)
        is_real = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
        is_real &= (hour < 24) & (minute < 60) & (second < 61)
        since_midnight = np.rint(((hour * 60 + minute - zone) * 60 + second) * 1000).astype(np.int64)
        return pa.array(dates.astype(np.int64) * DAY + since_midnight, mask=~is_real)

    def _calendar_fields(
        self, parts: dict[str, pa.Array], text: pa.Array, time_format: str | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        a, b, c = (_field(parts[name]) for name in "abc")
        a_named, b_named = _month_number(parts["a"]), _month_number(parts["b"])
        year_first = a > 31
        # 31 Jan 2024 and 31.01.2024 are day first everywhere.
        day_first = (b_named > 0) | (_equals(parts["mark"], ".") & (a_named == 0))
        is_open = ~year_first & ~day_first & (a > 0)
        if time_format in ("day-first", "month-first"):
            day_first |= is_open & (time_format == "day-first")
        else:
            kinds = {"day-first": a > 12, "month-first": b > 12, "either": (a <= 12) & (b <= 12) & (a != b)}
            for kind, matches in kinds.items():
                for row in np.flatnonzero(is_open & matches & ((a <= 12) | (b <= 12)))[:1]:
                    self.seen.setdefault(kind, text[row].as_py())
            day_first |= is_open & ((a > 12) | ((b <= 12) & (self.order == "day-first")))

        a, b = a + a_named, b + b_named
        year = np.where(year_first, a, c)
        year = year + np.select([year < 69, year < 100], [2000, 1900])
        return year, np.where(year_first | day_first, b, a), np.select([year_first, day_first], [c, a], b)


def _plainly_typed(text: pa.Array) -> pa.Array | None:
    """The column cast, if it holds only plain numbers or only ISO dates."""
    kinds = pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")
    return next((typed for kind in kinds if (typed := try_cast(text, kind)) is not None), None)


def _from_timestamps(column: pa.Array) -> pa.Array:
    zone = column.type.tz if pa.types.is_timestamp(column.type) else None
    return column.cast(pa.timestamp("ms", zone), safe=False).cast(pa.int64())


def _from_numbers(column: pa.Array, time_format: str | None) -> pa.Array:
    if pa.types.is_integer(column.type) and time_format in (None, "seconds"):
        least, most = pc.min_max(column).as_py().values()
        if least is not None and max(-least, most) < UNIT_BOUNDS[0]:
            seconds = column.cast(pa.int64()).cast(pa.timestamp("s"))
            return _from_timestamps(seconds)
    values = numbers(column).to_numpy(zero_copy_only=False)
    if time_format in GIVEN_UNITS:
        times = (values - SPREADSHEET_EPOCH * (time_format == "spreadsheet")) * GIVEN_UNITS[time_format]
    else:
        times = values * MILLISECONDS_PER_UNIT[np.searchsorted(UNIT_BOUNDS, np.abs(values), side="right")]
    is_real = np.abs(times) < UNIT_BOUNDS[1]
    return pa.array(np.rint(np.where(is_real, times, 0)).astype(np.int64), mask=~is_real)


def _field(text: pa.Array) -> np.ndarray:
    """The number in each cell, or 0 where there is a word or nothing."""
    coded = text.fill_null("").dictionary_encode()
    values = [float(cell) if cell[:1].isdigit() else 0.0 for cell in coded.dictionary.to_pylist()]
    return np.array(values)[coded.indices.to_numpy()]


def _month_number(text: pa.Array) -> np.ndarray:
    return pc.index_in(pc.utf8_slice_codeunits(text, 0, 3), pa.array(MONTHS)).fill_null(-1).to_numpy() + 1


def _equals(text: pa.Array, value: str) -> np.ndarray:
    return pc.equal(text, value).fill_null(False).to_numpy(zero_copy_only=False)
