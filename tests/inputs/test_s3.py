"""Arrow reads S3 itself. The server is on loopback."""

import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsys_spark.errors import DataError
from recsys_spark.inputs import routes
from recsys_spark.inputs.formats import text as text_format


@pytest.fixture
def put(bucket):
    def call(key, content):
        with bucket.open_output_stream(f"films/{key}", compression=None) as stream:
            stream.write(content)

    return call


def test_a_folder_of_text_and_parquet(read, bucket, put):
    put("in/1.csv.gz", gzip.compress(b"user;item\n1;2\n"))
    put("in/_SUCCESS", b"")
    put("in/.hidden/1.csv", b"user,item\n9,9\n")
    put("input/other.csv", b"user,item\n8,8\n")
    pq.write_table(pa.table({"user": [3]}), "films/in/item=4/part-0.parquet", filesystem=bucket)
    assert read("s3a://films/in/").rows == [(1, 2), (3, 4)]


def test_tasks_share_one_file_by_byte_ranges(read, put, monkeypatch):
    monkeypatch.setattr(routes, "LEAST_TASK_ROWS", 100)
    monkeypatch.setattr(text_format, "LEAST_SPLIT_BYTES", 100)
    put("ratings.csv", b"user,item\n" + b"".join(b"%d,7\n" % user for user in range(1000)))
    scan = read("s3://films/ratings.csv")
    assert scan.rows == [(user, 7) for user in range(1000)]
    assert scan.output.n_tasks == 3


def test_the_catalog_beside_a_file(catalog, put):
    put("in/ratings.csv", b"user,item\n1,7\n")
    put("in/movies.csv", b"movieId,title\n7,Up (2009)\n")
    assert catalog(data="s3://films/in/ratings.csv").table["year"].to_pylist() == [2009]


def test_a_missing_object_is_named(read, bucket):
    with pytest.raises(DataError, match=r"s3://films/absent\.csv: there is no such file"):
        read("s3://films/absent.csv")
