"""JSON Lines, nested and binary columns, and Delta tables, read by tasks and through Spark."""

import gzip
import json
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from recsys_spark.errors import DataError
from recsys_spark.inputs import routes
from recsys_spark.inputs.catalog import read_catalog
from recsys_spark.inputs.formats import text as text_format
from recsys_spark.inputs.ratings import frame_source
from recsys_spark.settings.input import InputSettings

RECORDS = [
    {"user": {"id": "u1"}, "properties": {"product_id": 7, "price": "0.5"}, "rating": 4.5, "tags": ["a"]},
    {"user": {"id": "u2"}, "properties": {"product_id": 8, "price": "0"}, "rating": 3, "tags": []},
]
ROWS = [("u1", 7, 4.5), ("u2", 8, 3)]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture(params=["tasks", "spark"])
def either_route(request, read_on_spark):
    if request.param == "spark":
        request.getfixturevalue("only_through_spark")
    return read_on_spark


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", lines(RECORDS)),
        ("a.ndjson", "\ufeff" + lines(RECORDS).replace("\n", "\r\n\r\n").rstrip()),
        ("a.json.gz", gzip.compress(lines(RECORDS).encode())),
        ("a.jsonl", lines(record | {"cost": float("nan")} for record in RECORDS)),
        ("a.json", json.dumps(RECORDS, indent=2)),
        ("a.jsonl", lines(RECORDS).replace("4.5", '"4.5"').replace(": 8", ': "8"')),
        ("a.jsonl", lines({"user.id": u, "item": i, "rating": r} for u, i, r in ROWS)),
    ],
)
def test_json_as_people_save_it(read, write, name, content):
    assert read(write(content, name)).rows == ROWS


def test_json_is_split_among_tasks_and_a_late_type_or_fault_is_noticed(read, write, monkeypatch):
    monkeypatch.setattr(routes, "LEAST_TASK_ROWS", 100)
    monkeypatch.setattr(text_format, "LEAST_SPLIT_BYTES", 500)
    monkeypatch.setattr(text_format, "BLOCK_BYTES", 999)
    text = lines({"user": 2**62 + i, "item": 1, "rating": 4} for i in range(3000))
    late = lines([{"user": 1, "item": "A", "rating": 3.5}, {"item": 1, "rating": 4}])
    scan = read(write(text + late, "a.jsonl"))
    assert scan.rows == [(1, "A", 3.5), *((2**62 + i, "1", 4) for i in range(3000))]
    assert scan.dropped == {"no user": 1}
    for bad in ('{"user": 1, "item"', '{"user": 1, "item": 1, "rating": "good"}', '{"user": 1, "item": 1}'):
        with pytest.raises(DataError, match=r"a\.jsonl, line 3001: "):
            read(write(f"{text}{bad}\n{text}", "a.jsonl"))


@pytest.mark.parametrize(
    ("role", "late", "name"),
    [
        ("rating", {"Rating": 2}, "Rating"),
        ("time", {"context": {"created_at": 1_700_000_000}}, "context.created_at"),
        ("event", {"eventType": "dislike"}, "eventType"),
    ],
)
def test_a_key_that_first_appears_late_is_not_passed_over(either_route, write, role, late, name):
    records = [{"user": i, "item": 1} for i in range(4000)] + [{"user": 0, "item": 2} | late]
    path = write(lines(records), "a.jsonl")
    with pytest.raises(DataError, match=f"Pass --{role}-column {name} to read it"):
        either_route(path)
    assert len(either_route(path, **{f"{role}_column": "none"}).rows) == 4001


def test_a_late_key_is_read_when_named_and_one_of_the_item_is_no_rating(read, write):
    first = lines({"user": i, "item": {"id": 1}} for i in range(4000))
    path = write(first + lines([{"user": 0, "item": {"id": 2, "rating": 3}, "type": "buy"}]), "a.jsonl")
    assert read(path).rows[:2] == [(0, 1), (0, 2)]
    assert read(path, event_column="Type").rows[:2] == [(0, 1, 1), (0, 2, 5)]
    with pytest.raises(DataError, match="no such column"):
        read(path, event_column="kind")


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_nested_fields_are_columns(either_route, write, name):
    path = write(lines(RECORDS), name)
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(RECORDS), path)
    assert either_route(path).rows == ROWS
    assert either_route(path, user_column="user.id", where="properties.price > 0").rows == ROWS[:1]


def test_a_catalog_has_the_fields_of_all_of_its_rows(catalog, write):
    text = lines({"id": i, "title": "x" * 99} for i in range(999)) + lines([{"id": 999, "genres": ["Drama"]}])
    assert catalog(items=write(text, "films.jsonl")).table["genres"][999].as_py() == ["Drama"]


def test_binary_ids_come_back_as_text(read, spark, scan_on_spark, tmp_path):
    ids = [uuid.UUID(int=4), uuid.UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479")]
    raw, expected = [id_.bytes for id_ in ids], [(str(ids[0]), "café"), (str(ids[1]), "00ff")]
    items = ["café".encode(), b"\x00\xff"]
    for kind in (pa.binary(), pa.binary(16), *([pa.uuid()] if hasattr(pa, "uuid") else [])):
        pq.write_table(pa.table({"user": pa.array(raw, kind), "item": items}), tmp_path / "a.parquet")
        assert read(tmp_path / "a.parquet").rows == expected
    frame = spark.createDataFrame(list(zip(raw, items, strict=True)), "user binary, item binary")
    assert scan_on_spark(frame_source(frame)).rows == expected


def test_a_delta_table_is_read_at_its_current_version(either_route, spark, tmp_path):
    events, items = tmp_path / "shop" / "events", tmp_path / "stock"
    rows = {"user": [1, 2, 3], "item": ["A", "A", "B"], "day": ["a b", "a b", "c"]}
    write_deltalake(events, pa.table(rows), partition_by=["day"])
    DeltaTable(events).delete("user = 2")
    for folder in (events, events.parent):
        assert either_route(folder).rows == [(1, "A"), (3, "B")]
    with pytest.raises(DataError, match=r"is a Delta table. Name that folder"):
        either_route(events / "day=c")
    for title in ("Old", "New"):
        write_deltalake(items, pa.table({"item": ["A"], "title": [title]}), mode="overwrite")
    assert read_catalog(spark, InputSettings(items=str(items))).table["title"].to_pylist() == ["New"]


def test_a_delta_table_with_deletion_vectors_needs_the_connector(read, tmp_path):
    options = {"delta.enableDeletionVectors": "true"}
    write_deltalake(tmp_path, pa.table({"user": [1], "item": [2]}), configuration=options)
    with pytest.raises(DataError, match=r"uses deletionVectors.*table:NAME"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("kind", "marker", "folder"),
    [
        ("Iceberg", "metadata/v1.metadata.json", "data/day=1"),
        ("Hudi", ".hoodie/hoodie.properties", "2024/01/31"),
    ],
)
def test_other_tables_are_refused(either_route, write, tmp_path, kind, marker, folder):
    write("{}", marker)
    pq.write_table(pa.table({"user": [1], "item": [2]}), write("", f"{folder}/0.parquet"))
    with pytest.raises(DataError, match=rf"{kind} format.*table:NAME"):
        either_route(tmp_path)
