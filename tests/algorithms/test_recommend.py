"""From a ratings file to lists, through the commands."""

import io
import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from recsys_spark import Model
from recsys_spark.cli import run
from recsys_spark.errors import DataError, ModelError, SettingsError
from recsys_spark.lookup.exports import match_export
from recsys_spark.registry import ALGORITHMS

GENRES = {"Horror": range(1, 16), "Comedy": range(16, 31), "Western": range(31, 46)}
TITLES = {1: "Alien (1979)", 2: "Parasite (1982)", 16: "Big, The (1988)", 31: "Rio, Bravo (1959)"}
NEW_FILM, BLOCKED = 46, 3


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """Each user likes films of one genre, and a few dislike one other film. Horror is the most rated."""
    folder, random = tmp_path_factory.mktemp("films"), np.random.default_rng(0)
    rows = []
    for user in range(1, 121):
        own = GENRES[["Horror", "Horror", "Comedy", "Western"][user % 4]]
        rated = {film: random.choice([4, 4.5, 5]) for film in random.choice(own, 8, replace=False)}
        if user % 10 == 0:
            rated.setdefault(random.integers(1, 46), 1.5)
        rows += [(user, film, rating, 10**9 + random.integers(10**6)) for film, rating in rated.items()]
    pd.DataFrame(rows, columns=["userId", "movieId", "rating", "timestamp"]).to_csv(
        folder / "ratings.csv", index=False
    )
    movies = [
        (film, TITLES.get(film, f"Film{film} (2000)"), genre) for genre, ids in GENRES.items() for film in ids
    ]
    movies.append((NEW_FILM, "Unseen (2024)", "Western"))
    pd.DataFrame(movies, columns=["movieId", "title", "genres"]).to_csv(folder / "movies.csv", index=False)
    (folder / "links.csv").write_text("movieId,imdbId,tmdbId\n1,0078748,348\n")
    (folder / "blocked.txt").write_text(f"{BLOCKED}\n")
    return folder


@pytest.fixture(scope="module")
def built(spark, films, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    run(["build", "--data", str(films), "--out", str(out), "--exclude", str(films / "blocked.txt")])
    return out


@pytest.fixture
def ask(cli, built):
    return lambda *arguments: json.loads(cli("recommend", "--model", built, "--json", *arguments))


def genres_of(rows):
    return {genre for row in rows for genre in row["genres"]}


def stored_lists(out):
    return Model.open(out).run.read("recommendations").to_pandas().sort_values(["user_id", "rank"])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_keeps_the_same_promises(cli, films, built, tmp_path, algorithm):
    out = tmp_path / "model"
    shutil.copytree(built, out)
    cli(
        "recommend-all",
        "--out",
        out,
        "--algorithm",
        algorithm,
        "-n",
        12,
        "--als-rank",
        3,
        "--als-iterations",
        4,
    )
    lists, model, ratings = stored_lists(out), Model.open(out), pd.read_csv(films / "ratings.csv")

    assert list(lists.columns) == ["user_id", "item_id", "rank", "score", "reason"]
    assert lists["rank"].tolist() == list(range(1, 13)) * 120
    assert lists.merge(ratings, left_on=["user_id", "item_id"], right_on=["userId", "movieId"]).empty
    assert BLOCKED not in set(lists.item_id)
    for user, batch in lists.groupby("user_id"):
        online = [(row["item_id"], row["score"], row["reason"]) for row in model.recommend_rows(user, n=12)]
        assert online == list(zip(batch.item_id, batch.score, batch.reason, strict=True))
    if algorithm != "popular":
        assert genres_of(model.recommend_rows(ratings={17: 5, 18: 5}, n=5)) == {"Comedy"}
        assert "Horror" not in genres_of(model.recommend_rows(ratings={1: 0.5}, n=5))


def test_typed_ratings_give_reasons(ask):
    rows = ask("--rate", "alien=5", "-n", 5)
    assert genres_of(rows) == {"Horror"}
    assert {(row["reason"], row["because_id"]) for row in rows} == {("because you liked Alien (1979)", 1)}


def test_a_harsh_raters_best_marks_are_likes(ask, tmp_path):
    marks = {17: 6, 18: 6, 4: 2, 5: 3, 6: 2, 7: 3, 8: 2, 9: 3, 10: 3}
    export = tmp_path / "ratings.csv"
    export.write_text(
        "Your Rating,Title,Year\n" + "".join(f"{mark},Film{film},2000\n" for film, mark in marks.items())
    )
    rows = ask("--from-file", export, "-n", 5)
    assert genres_of(rows) == {"Comedy"}
    assert all(row["reason"].startswith("because you liked") for row in rows)


def test_a_single_dislike_gives_popular_items_unlike_it(ask):
    rows = ask("--rate", "Alien=0.5")
    assert len(rows) == 10
    assert "Horror" not in genres_of(rows)
    assert {row["reason"] for row in rows} == {"popular"}


def test_a_film_that_nobody_has_rated_leads_somewhere_by_content(ask):
    assert genres_of(ask("--rate", "Unseen", "-n", 5)) == {"Western"}


def test_an_unknown_user_gets_popular_items_and_is_told(ask, cli):
    rows = ask("--user", "nobody")
    scores = [row["score"] for row in rows]
    assert scores == sorted(scores, reverse=True) and scores[-1] > 0
    assert {row["reason"] for row in rows} == {"popular"}
    assert "does not know the user 'nobody'" in cli.stderr


def test_filters_apply_before_the_cut(ask):
    rows = ask("--rate", "Alien=5", "--genre", "western")
    assert (len(rows), genres_of(rows)) == (10, {"Western"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Say whom"),
        (("--user", 1, "--diversity", 2), "--diversity"),
        (("--rate", "Alien=9"), "off this model's scale"),
        (("--rate", "Alien=nan"), "off this model's scale"),
        (("--rate", "Alien=good"), "no number"),
    ],
)
def test_mistakes_are_named(ask, arguments, message):
    with pytest.raises(SettingsError, match=message):
        ask(*arguments)


@pytest.mark.parametrize(
    "text",
    [
        "Date,Name,Year,Letterboxd URI,Rating\n2020-01-01,Alien,1980,x,4.5\n,Parasite,2019,x,5\n",
        "\ufeffName;Year;Rating\r\nAlien;1979;4,5\r\n\r\nParasite;2019;5\r\n",
        "Const,Your Rating,Date Rated,Title,Year\ntt0078748,9,,Fremd,1979\ntt6751668,10,,Parasite,2019\n",
    ],
)
def test_exports_match_by_id_or_by_title_and_year(built, text):
    assert match_export(Model.open(built), text.encode())[:2] == ([(1, 4.5)], ["Parasite (2019)"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"Date,Name,Year,Letterboxd URI\n", "holds no ratings"),
        (b"Name,Year,Rating\nAlien,1979,9\n", "Alien.*0.5 to 5"),
        (b"Name,Year,Rating\nAm\xe9lie,2001,5\n", "not UTF-8"),
    ],
)
def test_a_bad_export_is_named(built, data, message):
    with pytest.raises(DataError, match=message):
        match_export(Model.open(built), data)


def test_a_zip_a_diary_and_other_kinds_of_title(built):
    model, zipped = Model.open(built), io.BytesIO()
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("deleted/ratings.csv", "Name,Year,Rating\nAlien,1979,1\n")
        archive.writestr("ratings.csv", "Name,Year,Rating\nAlien,1979,4.5\nHeat,1995,\n")
    assert match_export(model, zipped.getvalue()) == ([(1, 4.5)], [], ["Heat (1995)"], [])
    with pytest.raises(DataError, match="zip cannot be read"):
        match_export(model, zipped.getvalue()[:-30])
    imdb = (
        b"Const,Your Rating,Title,Title Type,Year\ntt1,2,Alien,Video Game,1979\ntt2,2,Alien,tvEpisode,1980\n"
    )
    assert match_export(model, imdb) == ([], [], [], ["Alien (1979)", "Alien (1980)"])


def test_an_export_matches_the_real_catalog(spark, cli, real_data, tmp_path):
    cli(
        "recommend-all",
        "--data",
        real_data / "ml-latest-small-2018",
        "--out",
        tmp_path,
        "--algorithm",
        "popular",
    )
    model = Model.open(tmp_path)
    letterboxd = b"Name,Year,Rating\nParasite,2019,5\nThe Empire Strikes Back,1980,4\n"
    assert match_export(model, letterboxd)[:2] == ([(1196, 4)], ["Parasite (2019)"])
    assert match_export(model, b"Const,Your Rating,Title\ntt0133093,6,Matriks\n")[:2] == ([(2571, 3)], [])


def test_recommend_imports_nothing_slow(built):
    script = (
        "import sys; from recsys_spark.cli import run\n"
        "for who in ('--user=1', '--rate=Alien=5'): run(['recommend', who, '--model', sys.argv[1]])\n"
        "sys.exit(' '.join({'pyspark', 'numba', 'pandas', 'scipy'} & set(sys.modules)) or None)"
    )
    done = subprocess.run([sys.executable, "-c", script, built], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_short_catalog_gives_a_short_list_of_unseen_items(spark, cli, tmp_path):
    (tmp_path / "events.csv").write_text("user,item\nu1,A\nu1,B\nu2,A\nu2,B\nu2,C\n")
    out = tmp_path / "model"
    cli("neighbors", "--data", tmp_path / "events.csv", "--out", out)
    with pytest.raises(ModelError, match="recommend-all"):
        cli("recommend", "--user", "u1", "--model", out)

    cli("recommend-all", "--out", out, "-n", 3)
    assert stored_lists(out)[["user_id", "item_id"]].to_numpy().tolist() == [["u1", "C"]]
    assert [
        row["item_id"] for row in json.loads(cli("recommend", "--user", "u1", "--model", out, "--json"))
    ] == ["C"]


@pytest.mark.parametrize("iterations", [16, pytest.param(100, marks=pytest.mark.slow)])
def test_als_returns_ids_as_given_and_survives_many_iterations(spark, cli, tmp_path, iterations):
    (tmp_path / "ratings.csv").write_text(
        "user,item,rating\n1,Aa,5\n1,007,4\n4294967297,BB,5\n4294967297,7,4\n"
    )
    out = tmp_path / "model"
    options = ("--algorithm", "als", "--als-iterations", iterations, "--als-rank", 2)
    cli("recommend-all", "--data", tmp_path / "ratings.csv", "--out", out, *options)

    assert stored_lists(out).groupby("user_id").item_id.agg(set).to_dict() == {
        1: {"BB", "7"},
        2**32 + 1: {"Aa", "007"},
    }
    assert spark.sparkContext.getCheckpointDir() is None
