"""A job works from one state of its input, or says that the input changed."""

from contextlib import closing

import pytest

from recsys_spark.engine.shuffle_exchange import ShuffleExchange
from recsys_spark.errors import DataError
from recsys_spark.inputs.ratings import frame_source, open_ratings
from recsys_spark.matrix.pack import pack
from recsys_spark.settings.input import InputSettings
from recsys_spark.settings.runtime import RuntimeSettings
from recsys_spark.settings.similarity import NeighborSettings
from recsys_spark.similarity.neighbors import find_neighbors
from recsys_spark.store.runs import current_run
from tests.engine.in_process import InProcessExchange, packed_rows

RATINGS = "user,item,rating\n1,1,4\n1,2,5\n2,1,3\n2,2,1\n"
ROWS = [(1, 1, 4.0, 10), (1, 2, 5.0, 20), (2, 1, 3.0, 30), (3, 2, 1.0, 40)]


def test_the_checksum_follows_the_ratings_and_not_their_order_or_slices():
    checksum = packed_rows(ROWS).checksum
    assert packed_rows(ROWS[::-1], 3).checksum == checksum
    changes = [(4, 2, 1.0, 40), (3, 1, 1.0, 40), (3, 2, 1.5, 40), (3, 2, 1.0, 41)]
    assert len({checksum, *(packed_rows([*ROWS[:3], row]).checksum for row in changes)}) == 5
    swapped = [(1, 1, 5.0, 10), (1, 2, 4.0, 20), *ROWS[2:]]
    assert packed_rows(swapped).checksum != checksum


@pytest.mark.parametrize("later", [RATINGS + "3,1,2\n", RATINGS.replace("5", "2")])
def test_a_file_that_changes_during_the_scan_is_refused(tmp_path, later):
    (tmp_path / "ratings.csv").write_text(RATINGS)
    source = open_ratings(None, InputSettings(data=str(tmp_path / "ratings.csv")))
    (tmp_path / "new").write_text(later)
    (tmp_path / "new").replace(tmp_path / "ratings.csv")
    with (
        closing(InProcessExchange()) as exchange,
        pytest.raises(DataError, match="changed while it was read"),
    ):
        pack(exchange, source)


@pytest.mark.parametrize(
    "later", [RATINGS + "2,3,2\n3,1,2\n", RATINGS.replace("5", "2"), "user,item,rating\n"]
)
def test_a_source_that_changes_before_spark_recomputes_it_is_refused(spark, tmp_path, later):
    file = tmp_path / "ratings.csv"
    file.write_text(RATINGS)

    def read(_):
        from pyarrow import csv

        yield from csv.read_csv(file).to_batches()

    frame = spark.range(0, 1, 1, 1).mapInArrow(read, "user long, item long, rating long")
    packed = pack(ShuffleExchange(spark, RuntimeSettings()), frame_source(frame))
    packed.slices.release()  # as when an executor is lost
    assert len(find_neighbors(packed, NeighborSettings()).arrays(5).score) == 2
    file.write_text(later)
    with pytest.raises(DataError, match="changed while the job ran"):
        find_neighbors(packed, NeighborSettings()).arrays(5)


@pytest.mark.parametrize("changed", ["stars", "title"])
def test_a_table_that_changes_but_keeps_its_row_count_is_another_input(spark, cli, tmp_path, changed):
    def fingerprints(stars=4, title="Mug"):
        rows = f"VALUES (1, 'A', {stars}), (1, 'B', 5) AS t(user, item, rating)"
        spark.sql(f"SELECT * FROM {rows}").createOrReplaceTempView("sales")
        spark.sql(f"SELECT 'A' AS sku, '{title}' AS name").createOrReplaceTempView("range")
        cli("neighbors", "--data", "table:sales", "--items", "table:range", "--out", tmp_path)
        return current_run(tmp_path).manifest

    first = fingerprints()
    assert first.made_from(fingerprints().origin)
    assert not first.made_from(fingerprints(**{changed: 3}).origin)
