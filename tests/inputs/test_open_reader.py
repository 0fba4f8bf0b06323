import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsys_spark.inputs.files import local_files
from recsys_spark.inputs.formats.base import ReadOptions, open_reader, reader_class


@pytest.mark.parametrize("name", ["ratings.parquet", "ratings.csv", "ratings.dat", "part-00000"])
def test_parquet_is_read_as_parquet_under_a_text_name(tmp_path, name):
    pq.write_table(pa.table({"user": [1], "item": [2]}), tmp_path / name)
    (file,) = local_files(tmp_path / name)
    assert isinstance(open_reader(file, ReadOptions()), reader_class("parquet"))
