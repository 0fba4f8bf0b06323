import csv
import io
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys_spark.errors import DataError
from recsys_spark.inputs.formats.quotes import last_row_end
from recsys_spark.inputs.formats.small_file import read_small_file
from recsys_spark.inputs.spelling import parse_number
from recsys_spark.inputs.times import TimeReader, usual_time_format


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        ("4,5", None, 4.5),
        ("1,234", None, None),
        ("1,234", "comma", 1.234),
        ("1,234", "point", 1234),
        ("1.234", None, 1.234),
        ("1.234", "comma", 1234),
        ("0,125", None, 0.125),
        ("1.234,5", None, 1234.5),
        ("1,234,567", None, 1234567),
        ("1\xa0234,5", None, 1234.5),
        ("−４", None, -4),
        ("1_0", None, None),
        ("nan", None, None),
    ],
)
def test_numbers(text, decimal, number):
    assert parse_number(text, decimal) == number


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y/%m/%dT%H:%M:%S",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%Y %H:%M:%S",
        "%d-%b-%y %H:%M:%S",
        "%B %d, %Y %I:%M:%S %p",
        "%a, %d %b %Y %H:%M:%S +0000",
    ],
)
@given(st.lists(st.integers(0, 3 * 10**9), min_size=1, max_size=5))
def test_written_times_come_back(pattern, seconds):
    written = pa.array([datetime.fromtimestamp(second, UTC).strftime(pattern) for second in seconds])
    assert TimeReader("day-first").milliseconds(written, None).to_pylist() == [1000 * s for s in seconds]


@pytest.mark.parametrize(
    "text",
    [
        "1291161600",
        "1291161600000",
        "1291161600000000000",
        "1,291,161,600",
        "20101201",
        "40513",
        "2010/12/01 01:30+01:30",
        "1 Dec 10 1:00 AM UTC+01",
        "Wednesday, December 1st, 2010",
    ],
)
def test_one_midnight_in_many_spellings(text):
    times = TimeReader().milliseconds(pa.array([text, ""]), usual_time_format("Date", [text]))
    assert times.to_pylist() == [1291161600000, None]


def test_impossible_dates_are_not_read():
    written = pa.array(["2023/02/29", "13/13/2020", "1 Foo 2020", "2020/01/01 25:00", "0/1/2020", "inf"])
    written = pa.concat_arrays(
        [written, pa.array(["March 2020", "Monday", "2020-01", "1 Jan 2020 10:00 CST"])]
    )
    assert TimeReader().milliseconds(written, None).null_count == len(written)


@given(st.lists(st.lists(st.text('a",\n', max_size=4), min_size=2, max_size=2), max_size=8), st.data())
def test_a_cut_falls_after_the_last_whole_row(rows, data):
    text, ends = io.StringIO(), [0]
    for row in rows:
        csv.writer(text, lineterminator="\n").writerow(row)
        ends.append(text.tell())
    cut = data.draw(st.integers(0, ends[-1]))
    assert last_row_end(text.getvalue()[:cut].encode(), b",") == max(end for end in ends if end <= cut)


def test_a_small_export_is_read_by_key():
    content = '\ufeffMy films\r\n\r\nName;Year;Your Rating\r\n"Amélie; or not";2001; 4,5\r\n;;\r\n'.encode()
    rows = read_small_file(content, "export.csv", ["Name", "Year"])
    assert rows == [{"name": "Amélie; or not", "year": "2001", "yourrating": "4,5"}]
    with pytest.raises(DataError, match="Heat,1995"):
        read_small_file("Name,Year,Rating\nUp,2009,4\nHeat,1995\n", "export.csv", ["Name"])
