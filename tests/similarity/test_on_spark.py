"""Both engines through the library, on both exchanges."""

import pytest
from pyspark.sql import DataFrame

from recsys_spark import content_neighbors, item_neighbors, read_items, read_ratings, user_neighbors
from recsys_spark.errors import DataError, SettingsError
from recsys_spark.registry import MEASURES
from recsys_spark.settings.similarity import NeighborSettings
from recsys_spark.similarity.neighbors import find_neighbors
from tests.engine.in_process import packed_rows
from tests.similarity.brute_force import assert_matches
from tests.similarity.test_blocked_engine import random_rows

HALF_STARS = random_rows(7, 25, 30, 200, lambda random, n: random.integers(1, 11, n) / 2)
FLOATS = [(f"u{u}", f"{i:03}", r) for u, i, r in random_rows(8, 25, 30, 200, lambda r, n: r.normal(1, 2, n))]

pytestmark = pytest.mark.usefixtures("each_exchange")


def frame(spark, rows, n_partitions=3):
    return spark.createDataFrame(rows, ["user_id", "item_id", "rating"]).repartition(n_partitions)


def collected(table):
    return [row.asDict() for row in table.collect()]


@pytest.fixture
def files(spark, tmp_path_factory, each_exchange):
    folder = tmp_path_factory.mktemp("ratings")
    for name, rows in {"half stars": HALF_STARS, "floats": FLOATS}.items():
        (folder / f"{name}.csv").write_text(
            "user,item,rating\n" + "".join(f"{u},{i},{r}\n" for u, i, r in rows)
        )
    return [
        (read_ratings(spark, folder / f"{n}.csv"), rows)
        for n, rows in (("half stars", HALF_STARS), ("floats", FLOATS))
    ]


@pytest.mark.parametrize("measure", MEASURES)
def test_the_join_engine_matches_brute_force(files, measure):
    options = {"measure": measure, "top_k": 4, "min_ratings": 2, "min_support": 0, "shrinkage": 0}
    for ratings, rows in files:
        blocked = {rows[0][1]}
        table = item_neighbors(ratings, engine="join", exclude=blocked, **options)
        assert_matches(collected(table), rows, blocked=blocked, **options)


def test_the_engines_give_the_same_table_and_change_no_setting(spark):
    before = spark.sql("SET").collect()
    tables = [
        sorted(item_neighbors(frame(spark, HALF_STARS, n), engine=engine, top_k=5).collect())
        for engine, n in (("blocked", 5), ("join", 1))
    ]
    assert tables[0] == tables[1] != []
    assert spark.sql("SET").collect() == before


@pytest.mark.parametrize("measure", MEASURES)
def test_many_slices_and_tiles_match_brute_force(exchange, measure):
    exchange.task_memory = 8_000
    options = {"measure": measure, "top_k": 4, "min_support": 0, "shrinkage": 0}
    lists = find_neighbors(packed_rows(FLOATS, 3, exchange), NeighborSettings(**options))
    assert_matches(collected(lists.table().to_frame()), FLOATS, **options)


def test_a_filtered_frame_is_not_mistaken_for_the_one_that_was_read(files):
    ratings, rows = files[0]
    table = item_neighbors(ratings.where("user_id < 12"), shrinkage=0, top_k=3)
    assert isinstance(table, DataFrame)
    assert_matches(collected(table), [row for row in rows if row[0] < 12], top_k=3, measure="cosine")


def test_ids_come_back_as_they_went_in(spark):
    rows = [(user, item, 4.0) for user in (1, 4294967297) for item in ("Aa", "BB", "007", "7")]
    assert {row.item_id for row in item_neighbors(frame(spark, rows)).collect()} == {"Aa", "BB", "007", "7"}
    assert sorted(row[:2] for row in user_neighbors(frame(spark, rows)).collect()) == [
        (1, 4294967297),
        (4294967297, 1),
    ]


def test_mistakes_name_their_cause(spark):
    with pytest.raises(SettingsError, match="--top-k 0"):
        item_neighbors(frame(spark, HALF_STARS), top_k=0)
    with pytest.raises(DataError, match=r"a rating of 1e\+200"):
        item_neighbors(frame(spark, [(1, 1, 1e200), (1, 2, 3.0)]))
    with pytest.raises(DataError, match=r"(?i)nan"):
        item_neighbors(frame(spark, [(1, 1, float("nan")), (1, 2, 3.0)]))


def content_of(spark, rows, columns, **options):
    table = content_neighbors(spark.createDataFrame(rows, columns), **options)
    return {(row.item_id, row.neighbor_id): (row.rank, round(row.score, 6)) for row in table.collect()}


def test_content_ties_go_to_the_smaller_id(spark):
    pairs = content_of(spark, [(i, "Drama") for i in (4, 2, 3, 1)], ["item_id", "genres"], top_k=2)
    assert {pair: rank for pair, (rank, _) in pairs.items() if pair[0] < 3} == {
        (1, 2): 1,
        (1, 3): 2,
        (2, 1): 1,
        (2, 3): 2,
    }


def test_words_are_counted_in_any_script_and_empty_cells_match_nothing(spark):
    texts = ["Money All Money", "All Money, ALL", "", None, "Война и мир", "ВОЙНА"]
    pairs = content_of(
        spark,
        list(enumerate(texts)),
        ["item_id", "text"],
        fields="text",
        tokens="words",
        term_weighting="none",
    )
    assert pairs == {(0, 1): (1, 0.8), (1, 0): (1, 0.8), (4, 5): (1, 0.57735), (5, 4): (1, 0.57735)}


def test_values_stay_whole_and_apart_by_field(spark):
    rows = [(1, "Tom Hanks", "x"), (2, "Tom Cruise", "Tom Hanks"), (3, "tom hanks", "y")]
    pairs = content_of(
        spark, rows, ["item_id", "actor", "director"], fields="actor,director", tokens="values"
    )
    assert pairs.keys() == {(1, 3), (3, 1)}


def test_titles_without_spaces_match_by_their_letters(spark, tmp_path):
    (tmp_path / "films.csv").write_text(
        "id,title\n1,千と千尋の神隠し\n2,神隠しの森\n3,Heat\n", encoding="utf-8"
    )
    table = content_neighbors(read_items(spark, tmp_path / "films.csv"))
    assert {row[:2] for row in table.collect()} == {(1, 2), (2, 1)}


def test_a_shops_own_columns_count_but_its_numbers_do_not(spark):
    rows = [("A", "oak", "9.99"), ("B", "oak", "5.00"), ("C", "steel", "9.99")]
    assert content_of(spark, rows, ["item_id", "material", "price"]).keys() == {("A", "B"), ("B", "A")}
