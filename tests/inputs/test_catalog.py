import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsys_spark.errors import DataError
from recsys_spark.inputs.id_lists import read_ids
from recsys_spark.inputs.items import items_table

MOVIES = 'movieId,title,genres\n2,"Say ""Hi"", Bob (2001)",Comedy|Drama\n1,Amélie,(no genres listed)\n'
TABLE = [
    {"item_id": 2, "title": 'Say "Hi", Bob (2001)', "year": 2001, "genres": ["Comedy", "Drama"]},
    {"item_id": 1, "title": "Amélie", "year": None, "genres": []},
]


@pytest.mark.parametrize(
    "text",
    [
        MOVIES,
        MOVIES.partition("\n")[2],
        "\ufeffOur films\n\n" + MOVIES.replace("\n", "\r\n") + ",,\r\n",
        MOVIES.replace("é", "e\u0301").replace("Bob ", "Bob\xa0").replace("|", " | "),
        MOVIES.replace("movieId", "item"),
        MOVIES.replace("Comedy|Drama", "\"['Comedy', 'Drama']\"").replace("(no genres listed)", "[]"),
        MOVIES.replace("Comedy|Drama", "['Comedy' 'Drama']"),
        MOVIES.replace("Comedy|Drama", '"[{""id"": 1, ""name"": ""Comedy""}, {""name"": ""Drama""}]"'),
        'Genre; Name; ID\nComedy, Drama; "Say ""Hi"", Bob (2001)"; 2.0\n; Amélie; 1.0\n',
    ],
)
def test_ordinary_catalogs_give_the_clean_table(catalog, write, text):
    assert catalog(items=write(text, "films.csv")).table.to_pylist() == TABLE


def test_a_parquet_catalog_keeps_its_lists(catalog, tmp_path):
    pq.write_table(pa.Table.from_pylist(TABLE), tmp_path / "films.parquet")
    assert catalog(items=tmp_path / "films.parquet").table.to_pylist() == TABLE


def test_lists_of_records_give_their_names(catalog, write, tmp_path):
    films = [film | {"genres": [{"id": 1, "name": name} for name in film["genres"]]} for film in TABLE]
    pq.write_table(pa.Table.from_pylist(films), tmp_path / "films.parquet")
    for path in (tmp_path / "films.parquet", write("\n".join(map(json.dumps, films)), "films.jsonl")):
        assert catalog(items=path).table.to_pylist() == TABLE


def test_brackets_that_are_no_list_stay_text(catalog, write):
    found = catalog(items=write("id,series\n1,[REC] 2\n2,[__import__('os')]\n", "films.csv"))
    assert found.field("series").to_pylist() == [["[REC] 2"], ["[__import__('os')]"]]


def test_the_catalog_and_its_companions_are_found_beside_the_ratings(catalog, write):
    ratings = write("userId,movieId\n1,1\n")
    assert catalog(data=ratings) is None
    write(MOVIES, "movies.csv")
    write("movieId,imdbId,tmdbId\n1,0211915,194\n", "links.csv")
    write('userId,movieId,tag,timestamp\n1,1,Paris,5\n2,1,paris,5\n1,9,lost,5\n1,2,"a, b",5\n', "tags.csv")
    write("movieId,tagId,relevance\n1,1,0.9\n1,2,0.1\n2,2,0.7\n", "genome-scores.csv")
    write("tagId,tag\n1,whimsical\n2,talky\n", "genome-tags.csv")
    for found in (catalog(data=ratings), catalog(data=ratings.parent)):
        assert found.table["imdb_id"].to_pylist() == [None, "0211915"]
        assert {name: found.field(name).to_pylist() for name in found.field_names} == {
            "title": [['Say "Hi", Bob'], ["Amélie"]],
            "genres": [["Comedy", "Drama"], []],
            "tags": [["a, b"], ["paris", "paris"]],
            "genome": [["talky"], ["whimsical"]],
        }
    with pytest.raises(DataError, match=r"no field 'plot'.*genres"):
        found.field("plot")


def test_without_ids_a_film_is_its_title_and_year(catalog, write):
    found = catalog(
        items=write("movie_title,title_year\nHeat\xa0,1995\nHeat,1995\nHeat,1986.0\n", "films.csv")
    )
    assert found.table.select(["item_id", "year"]).to_pydict() == {"item_id": [1, 3], "year": [1995, 1986]}
    with pytest.raises(DataError, match="no id column"):
        items_table(found, pa.table({"item_id": [1], "rating_count": [1], "mean_rating": [4.0]}), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("movieId,title\n", "is empty"),
        ("title\nHeat\nThing, The\n", "Thing, The"),
        ("colour,size\nred,3\n", "no id or title column.*colour, size"),
        (MOVIES + "3,Me, Myself (2000),Comedy\n", "3,Me, Myself"),
    ],
)
def test_a_bad_catalog_is_named_with_the_cause(catalog, write, text, message):
    with pytest.raises(DataError, match=message):
        catalog(items=write(text, "films.csv"))


def test_items_follow_the_totals_and_then_the_catalog(catalog, write):
    totals = pa.table(
        {"item_id": ["X", "2", "007"], "rating_count": [3, 2, 1], "mean_rating": [1.0, 2.0, 3.0]}
    )
    titles = pa.table({"item_id": ["X", "2"], "title": ["MUG", "not the catalog's"]})
    items = items_table(catalog(items=write(MOVIES, "films.csv")), totals, titles)
    assert items.to_pydict() == {
        "item_id": ["X", "2", "007", "1"],
        "title": ["MUG", 'Say "Hi", Bob (2001)', "007", "Amélie"],
        "year": [None, 2001, None, None],
        "genres": [[], ["Comedy", "Drama"], [], []],
        "rating_count": [3, 2, 1, 0],
        "mean_rating": [1.0, 2.0, 3.0, None],
    }
    assert items_table(None, totals, None)["title"].to_pylist() == ["X", "2", "007"]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("\ufeff007\r\n\r\n BANK CHARGES \r\n", ["007", "BANK CHARGES"]),
        ("item_id\n1\n2", ["1", "2"]),
        ("why,movieId\ngone,1\n", ["1"]),
        ("", []),
    ],
)
def test_lists_of_ids(write, text, ids):
    assert read_ids(None, str(write(text, "blocked.txt")), "--exclude") == ids


def test_real_catalogs(catalog, real_data):
    films = {
        row["item_id"]: row for row in catalog(data=real_data / "ml-latest-small-2016").table.to_pylist()
    }
    assert films[51372]["title"] == '"Great Performances" Cats (1998)'
    assert films[7789]["genres"] == ["Drama"]
    imdb = catalog(items=real_data / "imdb-5000")
    assert len(imdb.table) == 5043 - 124
    assert imdb.table.to_pylist()[0]["title"] == "Avatar"
    assert imdb.field("director_name")[0].as_py() == ["James Cameron"]


def test_a_genre_takes_its_usual_spelling(catalog, write):
    found = catalog(items=write("id,genres\n1,COMEDY\n2,Comedy\n3,Comedy.|C++\n4,Comedy|C\n", "films.csv"))
    assert found.table["genres"].to_pylist() == [["Comedy"], ["Comedy"], ["Comedy", "C++"], ["Comedy", "C"]]
