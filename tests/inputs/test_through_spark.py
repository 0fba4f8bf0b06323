"""Whichever way the rows come, the same rules read them."""

import gzip
import logging
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from itertools import product

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsys_spark.engine.exchanges import open_exchange
from recsys_spark.errors import DataError
from recsys_spark.inputs import locate, routes
from recsys_spark.inputs.catalog import read_catalog
from recsys_spark.inputs.id_lists import read_ids
from recsys_spark.inputs.ratings import frame_source, open_ratings
from recsys_spark.settings.input import InputSettings
from tests.inputs.conftest import scanned

SHOP = """Invoice;StockCode;Quantity;Unit Price;InvoiceDate
1;A;1;0,5;13/01/1970
1;B;2;0;13/01/1970
C2;A;1;2,5;13/01/1970
3;A;-1;2,5;13/01/1970
4;A;n/a;2,5;13/01/1970
5;A;1;2,5;02/01/1970
6;A
"""


@contextmanager
def configured(spark, key, value):
    before = spark.conf.get(key)
    spark.conf.set(key, value)
    try:
        yield
    finally:
        spark.conf.set(key, before)


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_where_compares_text_as_numbers_and_dates(spark, read_on_spark, write, ansi):
    where = "quantity > 0 AND 0 < `Unit Price` AND Invoice NOT LIKE 'C%' AND InvoiceDate >= '1970-01-10'"
    with configured(spark, "spark.sql.ansi.enabled", ansi):
        scan = read_on_spark(write(SHOP), user_column="Invoice", where=where, max_bad_rows=1)
    assert scan.rows == [("1", "A", 12 * 86_400_000)]
    assert scan.dropped == {"left out by --where": 5, "malformed": 1}


PRICES = """user,item,rating,cost,paid,note
9007199254740992,A,3.5,10,true,
9007199254740993,A,4,3,false,rating
3,B,2,1,true,7
"""


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_where_runs_however_it_is_written(spark, write, ansi):
    conditions = {
        "(rating) > 3": [3.5, 4],
        "abs(-`rating`) BETWEEN 3 AND 5": [3.5, 4],
        "coalesce(rating, 0) IN (2, 3.5)": [2, 3.5],
        "rating > cost": [2, 4],
        "paid AND item = 'A'": [3.5],
        "paid = false OR note IS NULL": [3.5, 4],
        "note = 'rating'": [4],
        "user = 9007199254740993": [4],
    }
    path = write(PRICES)
    spark.read.csv(str(path), header=True).createOrReplaceTempView("prices")
    with configured(spark, "spark.sql.ansi.enabled", ansi), open_exchange(spark) as exchange:
        for (where, ratings), data in product(conditions.items(), [str(path), "table:prices"]):
            scan = scanned(open_ratings(spark, InputSettings(data=data, where=where)), exchange)
            assert sorted(row[2] for row in scan.rows) == ratings, (where, data)
        for where in ("note > 1 OR note LIKE 'r%'", "cost <> '' AND cost > 0", "cost IN ('n/a') OR cost > 1"):
            with pytest.raises(DataError, match=r"both as a number and as text.*try_cast"):
                open_ratings(spark, InputSettings(data=str(path), where=where))


def test_a_condition_that_fails_on_a_row_is_explained(spark, read_on_spark, write):
    with (
        configured(spark, "spark.sql.ansi.enabled", "true"),
        pytest.raises(DataError, match="DIVIDE_BY_ZERO"),
    ):
        read_on_spark(write(PRICES), where="rating / (cost - 1) > 0")


def test_where_uses_the_folder_names_of_text_files(read_on_spark, write, tmp_path):
    write("1,1\n", "day=2024-01-01/part.csv")
    write("2,1\n", "day=2024-01-02/part.csv")
    assert read_on_spark(tmp_path, where="day = '2024-01-02'").rows == [(2, 1)]


@pytest.mark.parametrize("where", [None, "user > 1"])
def test_an_error_through_spark_gives_the_line_number(read_on_spark, write, only_through_spark, where):
    with pytest.raises(DataError, match=r"line 4: .*\n +3,1,x,c"):
        read_on_spark(write("user,item,rating,note\n2,1,4,a\n\n3,1,x,c\n"), where=where)


def test_a_typed_frame_is_opened_with_no_spark_job(spark):
    frame = spark.range(1).selectExpr(
        "id AS user", "'A' AS item", "double(raise_error('read')) AS rating", "id AS ts"
    )
    assert frame_source(frame).mappings[0].text_ids == {"item"}


def test_where_sees_days_and_months_in_the_order_that_a_late_row_shows(read_on_spark, write):
    path = write("user,item,date\n" + "1,1,01/12/2010\n" * 300 + "2,1,05/12/2010\n3,1,13/12/2010\n")
    assert [row[0] for row in read_on_spark(path, where="date >= '2010-12-05'").rows] == [2, 3]


@pytest.mark.parametrize("where", ["Amount > 0", "Quantity >", "Quantity + 1"])
def test_a_bad_condition_lists_the_columns(read_on_spark, write, where):
    with pytest.raises(DataError, match=r"--where .* Invoice, StockCode"):
        read_on_spark(write(SHOP), user_column="Invoice", where=where)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_where_on_partitioned_parquet(request, read_on_spark, tmp_path, on_cluster):
    if on_cluster:
        request.getfixturevalue("only_through_spark")
    rows = {
        "user": [1, 2, 3, 2**60],
        "item": ["A"] * 4,
        "paid": [True, False, True, True],
        "day": [1, 2, 2, 10],
    }
    pq.write_to_dataset(pa.table(rows), tmp_path, partition_cols=["day"])
    assert read_on_spark(tmp_path, where="day > 1 AND paid").rows == [(3, "A"), (2**60, "A")]


def test_text_through_spark_reads_as_it_does_directly(spark, read_on_spark, write, request):
    reviews = "".join(f'{i},7,3.5,"Zoë\n\n{"x" * 50}\n9,9,9,"\n' for i in range(200))
    folder = write(
        ("Reviews\n\nuser,item,rating,note\n" + reviews).encode("cp1252"), "in [2024]/1.csv"
    ).parent
    write(gzip.compress(b"rating;item;user\r\n4,5;007;1\r\n1;2;\r\n"), "in [2024]/2.csv.gz")
    write("movieId,title\n7,Up (2009)\n", "in [2024]/movies.csv")
    direct = read_on_spark(folder, encoding="cp1252")

    request.getfixturevalue("only_through_spark")
    with configured(spark, "spark.sql.files.maxPartitionBytes", "9000"):
        scan = read_on_spark(folder, encoding="cp1252")
    assert (scan.rows, scan.dropped) == (direct.rows, {"no user": 1})
    assert len(scan.rows) == 201
    catalog = read_catalog(spark, InputSettings.parse({"data": str(folder / "2.csv.gz")}))
    assert catalog.table["year"].to_pylist() == [2009]


def test_files_that_only_the_driver_has_are_sent_to_the_tasks(read_on_spark, monkeypatch, caplog):
    direct, route = read_on_spark("sample", where="rating > 1"), routes.direct

    def on_another_machine(files, cores):
        elsewhere = deepcopy(files)
        for file in elsewhere:
            file.reader.file = replace(file.reader.file, path="/absent")
        return route(elsewhere, cores)

    monkeypatch.setattr(routes, "direct", on_another_machine)
    with caplog.at_level(logging.INFO, "recsys_spark"):
        assert read_on_spark("sample", where="rating > 1").rows == direct.rows
    assert "go through Spark instead" in caplog.text


def test_one_file_is_read_whatever_else_its_folder_holds(spark, write, only_through_spark):
    for name in ("day=1/part.csv", "country=fr/day=2/part.csv", "archive/movies.csv", "ratings.csv"):
        path = write("user,item\n1,7\n", name)
    write("movieId,title\n7,Up (2009)\n", "movies.csv")
    nearby = locate.beside(spark, locate.locate(spark, str(path), "--data"))
    assert [(file.name, file.folder) for file in nearby] == [("movies.csv", f"file:{path.parent}")]


def test_a_frame_keeps_its_types_and_is_validated(spark, scan_on_spark):
    schema = "user_id int, item_id string, rating float, timestamp timestamp"
    time = datetime.fromtimestamp(5, UTC)
    scan = scan_on_spark(
        frame_source(spark.createDataFrame([(1, "7", 3.3, time), (None, "8", 1.0, None)], schema))
    )
    assert (scan.rows, scan.dropped) == ([(1, "7", 3.3, 5000)], {"no user": 1})
    with pytest.raises(DataError, match="user_id=1, item_id=7, rating=nan"):
        scan_on_spark(frame_source(spark.createDataFrame([(1, "7", float("nan"), time)], schema)))


def test_tables(spark, read_on_spark):
    events = "SELECT * FROM VALUES (1, 'A', '0.5'), (2, 'B', 'free') AS t(customer_id, sku, price)"
    spark.sql(events).createOrReplaceTempView("events")
    spark.sql("SELECT 'A' AS sku, 'Mug' AS name, array('Home') AS category").createOrReplaceTempView("stock")
    assert read_on_spark("table:events", where="price > 0").rows == [(1, "A")]
    catalog = read_catalog(spark, InputSettings.parse({"items": "table:stock"}))
    assert catalog.table.to_pylist() == [{"item_id": "A", "title": "Mug", "year": None, "genres": ["Home"]}]
    with pytest.raises(DataError, match="table:absent"):
        read_on_spark("table:absent")


def test_a_filesystem_that_only_spark_opens(spark, read_on_spark, write, tmp_path):
    write("user,item\n1,2\n", "in/ratings.csv")
    write("2\n", "blocked.txt")
    spark.conf.set("fs.viewfs.mounttable.inputs.link./mount", tmp_path.as_uri())
    assert read_on_spark("viewfs://inputs/mount/in", where="item > 1").rows == [(1, 2)]
    assert read_ids(spark, "viewfs://inputs/mount/blocked.txt", "--exclude") == ["2"]
    with pytest.raises(DataError, match="no such file"):
        read_on_spark("viewfs://inputs/mount/absent")
