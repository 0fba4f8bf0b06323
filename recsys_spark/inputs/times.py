"""Times to epoch milliseconds. A time with no zone is taken as UTC.

Arrow casts numbers and ISO dates. dateutil reads every other spelling, which takes it 50 microseconds, so it
is given each distinct day and each distinct hour only once.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from recsys_spark.inputs.cells import each_distinct, is_text, numbers, trimmed, try_cast
from recsys_spark.inputs.spelling import MISSING, name_key, parse_number

DAY = 86_400_000
SPREADSHEET_EPOCH = 25_569  # 1970-01-01, in days
# Epoch seconds reach 1e11 in the year 5138, and milliseconds passed it in 1973.
UNIT_BOUNDS = np.array([1e11, 1e14, 1e17])
MILLISECONDS_PER_UNIT = np.array([1e3, 1, 1e-3, 1e-6])
GIVEN_UNITS = {"seconds": 1000, "milliseconds": 1, "spreadsheet": DAY}

_DAY_AND_CLOCK = (
    r"(?i)^(?P<day>.*?)[t, ]+(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d(?:\.\d+)?))?(?P<rest>.*)$"
)
_DAY_AND_MONTH = re.compile(r"(?:[a-z]+,? )?(\d\d?)([-/. ]) ?(\d\d?)\D+\d", re.IGNORECASE)


def usual_time_format(name: str, cells: Sequence[str]) -> str | None:
    """The format of numbers that are dates rather than epoch times, going by a column's first cells."""
    values = [value for cell in cells[:20] if (value := parse_number(cell)) is not None]
    if 2 * len(values) <= sum(cell not in MISSING for cell in cells[:20]):  # mostly written dates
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
        if (times := self._with_plain_clock(text, time_format)) is not None:
            return times
        coded = text.dictionary_encode()
        return self._from_written(coded.dictionary, time_format).take(coded.indices)

    def _with_plain_clock(self, text: pa.Array, time_format: str | None) -> pa.Array | None:
        """Three times as fast as the pattern, if every cell ends in a clock that Arrow reads: 08:26:00."""
        halves = pc.split_pattern(pc.replace_substring(text, "T", " "), " ", max_splits=1, reverse=True)
        if pc.min(pc.list_value_length(halves)).as_py() != 2:
            return None
        clocks = pc.list_element(halves, 1)
        since_midnight = try_cast(pc.binary_join_element_wise("1970-01-01", clocks, " "), pa.timestamp("ms"))
        if since_midnight is None or not pc.all(pc.match_substring(clocks, ":")).as_py():
            return None
        days = each_distinct(pc.list_element(halves, 0), lambda day: self._day(day, time_format), pa.int64())
        return None if days.null_count > text.null_count else pc.add(days, since_midnight.cast(pa.int64()))

    def _from_written(self, text: pa.Array, time_format: str | None) -> pa.Array:
        day, hour, minute, second, rest = pc.extract_regex(text, _DAY_AND_CLOCK).flatten()
        days = each_distinct(
            pc.coalesce(day, text), lambda written: self._day(written, time_format), pa.int64()
        )
        hours = each_distinct(
            pc.binary_join_element_wise(hour, rest, ":00").fill_null("0:00"), _hour, pa.int64()
        )
        seconds = pc.add(pc.multiply(numbers(minute).fill_null(0), 60), numbers(second).fill_null(0))
        times = pc.add(pc.add(days, hours), pc.round(pc.multiply(seconds, 1000)).cast(pa.int64()))
        undated = pc.if_else(times.is_null(), text, None)
        return pc.coalesce(times, _from_numbers(numbers(undated), time_format))

    def _day(self, text: str, time_format: str | None) -> int | None:
        found = _DAY_AND_MONTH.match(text)
        if found is None or int(found[1]) > 31:  # the year is first, or the month has a name
            return _midnight(text)
        first, second = int(found[1]), int(found[3])
        if found[2] == ".":  # 31.01.2024 is day first everywhere
            order = "day-first"
        elif time_format in ("day-first", "month-first"):
            order = time_format
        else:
            kind = "day-first" if first > 12 else "month-first" if second > 12 else "either"
            if first != second and 0 < min(first, second) <= 12:
                self.seen.setdefault(kind, text)
            order = self.order if kind == "either" else kind
        return _midnight(text, order == "day-first", month=second if order == "day-first" else first)


class _Calendar(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """As `strptime` does. dateutil's own rule depends on today's date."""
        return year if year >= 100 else year + (2000 if year < 69 else 1900)


_PARSER = parser.parser(_Calendar())
_EPOCH = datetime(1970, 1, 1)


@lru_cache(2**16)
def _midnight(text: str, day_first: bool = False, month: int | None = None) -> int | None:
    """None where dateutil would fill in a missing day, month or year, or take another month than `month`."""
    if parse_number(text) is not None:
        return None
    try:
        date, other = (
            _PARSER.parse(text, default, dayfirst=day_first) for default in (_EPOCH, datetime(1972, 3, 2))
        )
    except (ValueError, OverflowError):
        return None
    return _since_epoch(date) if date == other and month in (None, date.month) else None


@lru_cache(2**12)
def _hour(text: str) -> int | None:
    """From such as `8:00 PM` or `20:00+01:00`. Names of zones are ambiguous, and are not read."""
    if not re.fullmatch(r"\d+:00 ?([ap]m)? ?(z|utc|gmt)?([-+][\d:]+)?", text, re.IGNORECASE):
        return None
    try:  # dateutil takes UTC+1 for a zone west of Greenwich
        return _since_epoch(_PARSER.parse(re.sub("z|utc|gmt", "", text.lower()), _EPOCH))
    except (ValueError, OverflowError):
        return None


def _since_epoch(time: datetime) -> int:
    return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)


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
