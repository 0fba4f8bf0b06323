"""Ratings files as people save them give the clean file's rows, or a message that names the cause."""

import gzip
import os
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsys_spark.errors import DataError
from recsys_spark.inputs import routes, validate
from recsys_spark.inputs.formats import text as text_format
from recsys_spark.inputs.validate import NO_TIME

HEADER = "userId,movieId,rating,timestamp\n"
BODY = "1,10,4.5,1000000000\n2,10,3,1000000060\n2,20,0.5,1000000120\n"
CLEAN = HEADER + BODY
ROWS = [(1, 10, 4.5, 1000000000000), (2, 10, 3.0, 1000000060000), (2, 20, 0.5, 1000000120000)]

SAME_AS_CLEAN = {
    "clean": CLEAN,
    "no header": BODY,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte-order mark before data": "\ufeff" + BODY,
    "no last line end": CLEAN.rstrip(),
    "tabs": BODY.replace(",", "\t"),
    "colons": BODY.replace(",", "::"),
    "spaces": BODY.replace(",", " "),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and no header": BODY.replace(",", ";").replace(".", ","),
    "padded": CLEAN.replace(",", ", "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "padded and quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "title": "Ratings, March\n\nExported by,user\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n2,20", "\n\n  \n,,,\n2,20") + ",,,\n",
    "separator after each row": HEADER + BODY.replace("\n", ",\n"),
    "names as words": "User ID ,MOVIE ID,Stars,Time\n" + BODY,
    "ids with a point": CLEAN.replace("\n2,", "\n2.0,"),
    "milliseconds": HEADER + BODY.replace("\n", "000\n"),
    "other order": "rating,timestamp,movieId,userId\n4.5,1e9,10,1\n3,1000000060,10,2\n.5,1000000120,20,2\n",
    "RecBole's header": "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"
    + BODY.replace(",", "\t"),
    "pandas index": "," + HEADER + "".join(f"{i},{row}\n" for i, row in enumerate(BODY.splitlines())),
}


@pytest.mark.parametrize("text", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_ordinary_files_give_the_clean_rows(read, write, text):
    scan = read(write(text))
    assert (scan.rows, scan.dropped, scan.user_type) == (ROWS, {}, pa.int64())


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "who,what,mark,when\n" + BODY,
            {"user_column": "who", "item_column": "WHAT", "rating_column": "mark", "time_column": 4},
        ),
        (
            "10,1,4.5,1000000000\n10,2,3,1000000060\n20,2,0.5,1000000120\n",
            {"user_column": 2, "item_column": 1},
        ),
        (CLEAN.replace(",", "~~"), {"separator": "~~"}),
        (CLEAN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_options_settle_unusual_files(read, write, text, options):
    assert read(write(text), **options).rows == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "is empty"),
        ("who,what,mark\n1,2,3\n", "no user or item column.*who, what, mark.*--user-column"),
        ("user_id,uid,item\n1,2,3\n", "user_id or uid could be the user"),
        ("4.5,1,10\n3,2,10\n", "no header.*--user-column"),
        (CLEAN + "3,30,good,5\n", "'good' is not a finite number.\n +3,30,good,5\n.*--max-bad-rows"),
        (CLEAN + "3,30,NaN,5\n", "3,30,NaN,5"),
        (CLEAN + "3,30,inf,5\n", "3,30,inf,5"),
        (CLEAN + "3,30,,5\n", "rating is empty"),
        (CLEAN + "3,30,4,5,6\n", "more or fewer cells.*\n +3,30,4,5,6"),
        (CLEAN + "3,30,4,soon\n", "'soon'.*--time-format"),
        (CLEAN + '3,30,"1,234",5\n', "--decimal"),
        ('user,item,note\n1,2,"oops\n3,4,x\n5,6,"y"\n', 'never closed: 1,2,"oops'),
        ("user,item\nZoë,A\n".encode("cp1252"), "not UTF-8.*\n.*--encoding"),
        ('{"user": 1, "item": 2}\n', "is JSON"),
        ("user,Alien,Heat\nann,5,\nbo,,2\n", "wide table.*one row for each rating"),
        ("userId,1,2,3\n1,5,,4\n2,,2,1\n", "wide table"),
        (
            "user,item,date\n1,1,2024-01-02\n1,1,45300\n1,2,2024-01-03\n",
            "line 3: the time '45300' is a number",
        ),
        ("user,item,event,rating\n1,1,view,\n1,1,rate,4\n", "--rating-column none .* --event-column none"),
        ("u1,A,view\nu2,A,buy\n", "no header.*u1, A, view"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
        (HEADER + ",1,4,5\n", r"no usable rows: no user \(1\)"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(read, write, text, message):
    path = write(text)
    with pytest.raises(DataError, match=message) as raised:
        read(path)
    assert str(path) in str(raised.value)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "bad", ['7,1,"x",a', "7,1", "7,1,4,Zoë", '7,1,4,"open'], ids=["rating", "ragged", "encoding", "quote"]
)
def test_an_error_gives_the_line_number(read, write, monkeypatch, bad, line_end):
    monkeypatch.setattr(routes, "LEAST_TASK_ROWS", 100)
    monkeypatch.setattr(text_format, "LEAST_SPLIT_BYTES", 500)
    monkeypatch.setattr(text_format, "BLOCK_BYTES", 257)
    lines = [
        "Ratings",
        "",
        "user,item,rating,note",
        '1,1,4,"two',
        'lines"',
        *["7,1,4,a"] * 400,
        bad,
        "2,1,4,a",
    ]
    with pytest.raises(DataError, match=r"ratings\.csv, line 406\b"):
        read(write(line_end.join(lines).encode("cp1252")))


def test_an_error_in_parquet_gives_the_row_number(read, tmp_path):
    rows = {"user": range(50), "item": ["A"] * 50, "rating": [4.0] * 41 + [None] * 9}
    pq.write_table(pa.table(rows), tmp_path / "r.parquet", row_group_size=13)
    with pytest.raises(DataError, match=r"r\.parquet, row 42: the rating is empty"):
        read(tmp_path / "r.parquet")


def test_only_a_columns_own_cells_say_how_it_is_written(read, write):
    assert read(write('user,item,rating,price\n1,2,4.125,"12,15"\n')).rows == [(1, 2, 4.125)]


@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_row_of_familiar_words_and_a_number_is_data(read, write, position):
    rows = ["ann,Vogue,5", "bo,Wired,4"]
    rows.insert(position, "reader,Time,3")
    assert read(write("\n".join(rows))).rows == [
        ("ann", "Vogue", 5),
        ("bo", "Wired", 4),
        ("reader", "Time", 3),
    ]


def test_rows_above_a_header_are_not_dropped_unasked(read, write):
    path = write("ann,Vogue\nuser,item\nbo,Wired\n")
    with pytest.raises(DataError, match=r"rows of data above .*user, item.*--header no"):
        read(path)
    assert (len(read(path, header="no").rows), len(read(path, header="yes").rows)) == (3, 1)


def test_folder_names_fill_the_roles_that_a_file_lacks(read, write, tmp_path):
    write("user,item\n1,2\n", "a/rating=4/date=1970-01-02/user=9/part-0.csv")
    write("user,item\n1,2\n", "b/date=latest/part-0.csv")
    assert (read(tmp_path / "a").rows, read(tmp_path / "b").rows) == ([(1, 2, 4, 86_400_000)], [(1, 2)])


def test_a_missing_file_or_column_is_named(read, write, tmp_path):
    with pytest.raises(DataError, match="no such file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(DataError, match=r"--rating-column mark: .*userId, movieId"):
        read(write(CLEAN), rating_column="mark")


def test_allowed_malformed_rows_are_set_aside_whole(read, write):
    path = write("user,item,rating,note\n,1,1,a\n1,2,x,b\n1,3,4,c\n1,4\n")
    scan = read(path, max_bad_rows=2)
    assert (scan.rows, scan.dropped) == ([(1, 3, 4.0)], {"no user": 1, "malformed": 2})
    assert sorted(row["row"] for row in scan.rejected) == ["1,2,x,b", "1,4"]
    with pytest.raises(DataError, match="More than 1 row is "):
        read(path, max_bad_rows=1)


def test_ids_come_back_as_given(read, write):
    scan = read(write("user,item\n1,Aa\n1,BB\n4294967297,007\n4294967297,7\n1,NA\n"))
    assert scan.rows == [(1, "Aa"), (1, "BB"), (1, "NA"), (4294967297, "007"), (4294967297, "7")]
    assert not scan.has_ratings


@pytest.mark.parametrize("odd", ["007", "0x10", "+7", "-0", "7.5", "85123A", "9223372036854775808"])
def test_one_late_odd_id_makes_the_column_text(read, write, odd):
    scan = read(write("user,item\n" + "1,7\n" * 500 + f"2,{odd}\n"))
    assert set(scan.rows) == {(1, "7"), (2, odd)}


def test_rows_without_ids_are_counted(read, write):
    scan = read(write("user,item\n1,A\nNA,B\n,C\n2,\nuser,item\n0,D\n"))
    assert scan.rows == [(0, "D"), (1, "A")]
    assert scan.dropped == {"no user": 2, "no item": 1, "repeated header": 1}


@pytest.mark.parametrize("known", ["u1", "1"])
def test_placeholders_are_no_users(read, write, known):
    scan = read(write(f"user,item\n{known},None\nnull,A\nundefined,B\nAnonymous,C\n{known},undefined\n"))
    assert ([row[1] for row in scan.rows], scan.dropped) == (["None"], {"no user": 3, "no item": 1})


def test_a_shop_has_no_rating_and_takes_the_most_frequent_description(read, write):
    text = "StockCode,Description,Quantity,UnitPrice,CustomerID\n"
    text += "A,damaged,1,2.5,1.0\nA,MUG ,6,2.5,2.0\nA,MUG,1,2,3.0\nB,,1,1,3.0\n"
    scan = read(write(text))
    assert scan.rows == [(1, "A"), (2, "A"), (3, "A"), (3, "B")]
    assert scan.titles.to_pylist() == [{"item_id": "A", "title": "MUG"}]


def test_play_counts_are_ratings_unless_turned_off(read, write):
    path = write('user,artist,plays\nu1,Muse,"1,234"\nu1,Abba,7\n')
    assert read(path, decimal="point").rows == [("u1", "Abba", 7.0), ("u1", "Muse", 1234.0)]
    assert read(path, rating_column="none").rows == [("u1", "Abba"), ("u1", "Muse")]


def test_a_third_column_of_times_is_no_rating(read, write):
    assert read(write("u1,A,1000000000\n")).rows == [("u1", "A", 1000000000000)]


def test_a_later_file_settles_the_order_of_day_and_month(read, write):
    path = write("user,item,date\n1,1,02/01/1970\n", "1.csv")
    with pytest.raises(DataError, match=r"02/01/1970.*--time-format day-first"):
        read(path)
    assert read(path, time_format="month-first").rows == [(1, 1, 31 * 86_400_000)]
    write("user,item,date\n1,2,13/01/1970\n", "2.csv")
    assert read(path.parent).rows == [(1, 1, 86_400_000), (1, 2, 12 * 86_400_000)]
    write("user,item,date\n1,2,01/13/1970\n", "3.csv")
    with pytest.raises(DataError, match="dates disagree"):
        read(path.parent)


def test_a_folder_joins_files_of_any_kind_and_column_order(read, write, tmp_path):
    write(HEADER + "1,10,4.5,1000000000\n", "day1.csv")
    write(gzip.compress(b"rating;item_id;user_id\n3;10;2\n"), "2001/day2.CSV.gz")
    times = pa.array([1000000120 * 10**9], pa.timestamp("ns"))
    day3 = {
        "ts": times,
        "user": [2.0],
        "item": pa.array(["20"]).dictionary_encode(),
        "rating": pa.array([3.3], pa.float32()),
    }
    pq.write_table(pa.table(day3), tmp_path / "day3.parquet")
    for ignored in (
        "movies.csv",
        "notes.txt",
        "_SUCCESS",
        "model/runs/20270101_000000_1/items/part-0.parquet",
    ):
        write("not ratings", ignored)
    assert read(tmp_path).rows == [ROWS[0], (2, 10, 3.0, NO_TIME), (2, 20, 3.3, 1000000120000)]

    write("user,item\n1,2\n", "day4.csv")
    with pytest.raises(DataError, match=r"day4\.csv has none"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["ratings.csv.gz", "ratings.parquet", "ratings.zip"])
def test_a_truncated_file_is_refused(read, write, name):
    with pytest.raises(DataError, match=name):
        read(write(gzip.compress((CLEAN + BODY * 999).encode())[:-20], name))


def test_tasks_share_out_a_file_with_quoted_line_breaks(read, write, monkeypatch):
    monkeypatch.setattr(routes, "LEAST_TASK_ROWS", 100)
    monkeypatch.setattr(routes, "MOST_TASK_ROWS", 100)
    monkeypatch.setattr(text_format, "LEAST_SPLIT_BYTES", 500)
    monkeypatch.setattr(validate, "TABLE_ROWS", 30)
    monkeypatch.setattr(text_format, "BLOCK_BYTES", 257)
    notes = ['"a\n9,9,b\n"', '7" single', '"say ""hi"",\r\n8,8,"""', "", '""']
    text = "user,item,note\n" + "".join(f"{i},1,{notes[i % 5]}\n" for i in range(2000))
    assert read(write(text)).rows == [(i, 1) for i in range(2000)]


def test_tasks_share_out_row_groups(read, tmp_path, monkeypatch):
    monkeypatch.setattr(routes, "LEAST_TASK_ROWS", 10)
    pq.write_table(
        pa.table({"user": range(100), "item": range(100)}), tmp_path / "r.parquet", row_group_size=13
    )
    assert read(tmp_path / "r.parquet").rows == [(i, i) for i in range(100)]


def test_the_fingerprint_follows_the_files_and_the_options(read, write, monkeypatch):
    path = write(CLEAN)
    first = read(path).origin
    monkeypatch.chdir(path.parent)
    assert read(path.name).origin == first
    assert read(path, time_column="none").origin["fingerprint"] != first["fingerprint"]
    os.utime(path, (1, 1))
    assert read(path).origin["fingerprint"] != first["fingerprint"]


def test_plain_files_are_planned_and_read_without_pandas(write, tmp_path):
    pq.write_table(
        pa.table({"user": [1], "item": [2], "rating": [3.0], "time": [4]}), tmp_path / "more.parquet"
    )
    write(CLEAN)
    script = f"""
import sys
from pathlib import Path
from recsys_spark.inputs import files, ratings, validate
from recsys_spark.inputs.ratings_files import open_files
from recsys_spark.settings.input import InputSettings
validator = validate.Validator(validate.Assumptions(frozenset()), True, 0)
for file in open_files(None, files.local_files(Path({str(tmp_path)!r})), InputSettings()):
    list(validator.clean_tables(file.read()))
print(validator.report.n_clean, "pandas" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "4 False\n"


def test_online_retail(read, real_data):
    scan = read(real_data / "online-retail")
    assert (len(scan.rows), scan.dropped, scan.has_ratings) == (26_850, {"no user": 15_631}, False)
    assert (17850, "85123A", 1291191960000) in scan.rows
    assert {"item_id": "85123A", "title": "WHITE HANGING HEART T-LIGHT HOLDER"} in scan.titles.to_pylist()


def test_the_sar_log(read, real_data):
    assert ("0003000098E85347", "DQF-00358", 1433878777000) in read(real_data / "sar" / "demoUsage.csv").rows


def test_a_title_column_must_be_in_the_ratings_or_the_catalog(read, catalog, write):
    path = write(CLEAN)
    with pytest.raises(DataError, match="--title-column label"):
        read(path, title_column="label")
    write("movieId,label\n10,Up\n", "movies.csv")
    assert read(path, title_column="label").rows == ROWS
    assert catalog(data=path, title_column="label").table["title"].to_pylist() == ["Up"]
    assert catalog(data=path, items="none") is None
