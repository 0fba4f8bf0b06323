import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from recsys_spark.lookup.prefix_index import PrefixIndex, max_typos
from recsys_spark.lookup.search import TitleIndex, quick_hits
from recsys_spark.lookup.titles import split_year
from tests.lookup.queries import queries, read_films, spoken

TITLES = [
    "Matrix Reloaded, The (2003)",
    "Matrix, The (1999)",
    "Star Wars: Episode V - The Empire Strikes Back (1980)",
    "Seven (a.k.a. Se7en) (1995)",
    "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)",
    "Léon: The Professional (1994)",
    "Lord of the Rings: The Fellowship of the Ring, The (2001)",
    "Blade Runner (1982)",
    "Blade Runner 2049 (2017)",
    "Spider-Man (2002)",
    "Boot, Das (Boat, The) (1981)",
    "(500) Days of Summer (2009)",
    "Schindler's List (1993)",
    "Heat (1995)",
    "Heat (1972)",
    "Parasite (1982)",
    "Die Hard (1988)",
    "1984 (1956)",
    "千と千尋の神隠し (2001)",
    "$ (1971)",
    "Fast & Furious (2009)",
    "Big (1988)",
    "Eternal Sunshine of the Spotless Mind (2004)",
    "E.T. the Extra-Terrestrial (1982)",
    "Godfather, The (1972)",
    "Godfather: Part II, The (1974)",
]


def index_of(titles):
    return TitleIndex(
        titles, np.array([split_year(title)[1] or 0 for title in titles], int), np.zeros(len(titles))
    )


INDEX = index_of(TITLES)


@pytest.mark.parametrize(
    ("query", "start"),
    [
        ("the matrix", "Matrix, The"),
        ("MATRIX 1999", "Matrix, The"),
        ("teh matrix", "Matrix, The"),
        ("Matrix, The (1999)", "Matrix, The"),
        ("matrix 2003", "Matrix Reloaded"),
        ("the matrx relo", "Matrix Reloaded"),
        ("matr", "Matrix Reloaded"),
        ("empire strikes", "Star Wars"),
        ("se7en", "Seven"),
        ("le fabuleux destin d’amelie poulain", "Amelie"),
        ("leon", "Léon"),
        ("felowship of the ring", "Lord"),
        ("blade runner", "Blade Runner ("),
        ("blade runner 2049", "Blade Runner 2049"),
        ("spiderman", "Spider-Man"),
        ("spidreman", "Spider-Man"),
        ("das boot", "Boot"),
        ("the boat", "Boot"),
        ("500 days of summer", "(500)"),
        ("schindlers list", "Schindler"),
        ("heat", "Heat (1995)"),
        ("heat (1972)", "Heat (1972)"),
        ("1984", "1984"),
        ("神隠し", "千と"),
        ("$", "$"),
        ("e.t.", "E.T."),
        ("godfather 2", "Godfather: Part II"),
        ("fast and furious", "Fast"),
    ],
)
def test_titles_as_people_type_them(query, start):
    assert TITLES[INDEX.search(query, 1)[0]].startswith(start)


@pytest.mark.parametrize("query", ["", "  ", "zzzzzz", "parasite 2019", "x" * 10_000])
def test_nothing_is_found_for_nonsense(query):
    assert INDEX.search(query, 5) == []


@pytest.mark.parametrize(
    ("title", "year", "expected"),
    [
        ("The Matrix", 2000, "Matrix, The (1999)"),
        ("Se7en", 1995, "Seven (a.k.a. Se7en) (1995)"),
        ("Heat", 1972, "Heat (1972)"),
        ("The Empire Strikes Back", 1980, TITLES[2]),
        ("Léon", 1994, "Léon: The Professional (1994)"),
        ("Big", None, "Big (1988)"),
        ("Heat", None, None),
        ("Parasite", 2019, None),
        ("The Matrx", 1999, None),
        ("Hard", 1988, None),
        ("Star Wars", 1977, None),
        ("Star Wars", 1981, None),
        ("Empire", 1980, None),
    ],
)
def test_exports_match_strictly(title, year, expected):
    position = INDEX.match(title, year)
    assert (None if position is None else TITLES[position]) == expected


@given(st.lists(st.text(max_size=12), max_size=6), st.text(max_size=12))
def test_any_title_finds_itself_and_no_query_fails(titles, query):
    index = index_of(titles)
    assert set(index.search(query, 10)) <= set(range(len(titles)))
    assert all(position in index.search(title, 10) for position, title in enumerate(titles) if title.strip())


@given(
    st.lists(st.text("abcq1", min_size=1, max_size=10), max_size=40),
    st.text("abcq1", min_size=1, max_size=10),
)
def test_the_typo_shortcut_misses_nothing(texts, typed):
    found = {
        texts[index] for group in PrefixIndex(texts, np.arange(len(texts))).near(typed) for index in group
    }
    assert found == {text for text in texts if OSA.distance(text, typed) <= max_typos(typed)}


def test_every_real_title_finds_itself(real_data):
    with (real_data / "ml-latest-small-2018/movies.csv").open(encoding="utf-8") as file:
        titles = [row["title"] for row in csv.DictReader(file)]
    index = index_of(titles)
    assert [title for title in titles if titles[index.search(title, 1)[0]] != title] == []


@pytest.fixture(scope="module")
def real_films(real_data):
    films = read_films(real_data / "ml-latest-small-2018")
    columns = films.title.tolist(), films.year.to_numpy(), films["count"].to_numpy()
    return columns, TitleIndex(*columns)


@pytest.mark.parametrize(
    ("query", "start"),
    [
        ("back to the future 2", "Back to the Future Part II ("),
        ("rambo 2", "Rambo: First Blood Part II"),
        ("star wars episode 1", "Star Wars: Episode I -"),
        ("star wars 5", "Star Wars: Episode V -"),
        ("oceans 11", "Ocean's Eleven (2001)"),
        ("twelve angry men", "12 Angry Men (1957)"),
        ("the 6th sense", "Sixth Sense"),
        ("kill bill two", "Kill Bill: Vol. 2"),
        ("matrix 2", "Matrix Reloaded"),
        ("rocky 1", "Rocky (1976)"),
        ("silence of a lambs", "Silence of the Lambs"),
        ("star wras", "Star Wars: Episode IV"),
        ("lord of the rings", "Lord of the Rings: The Fellowship"),
        ("lord of the rings 1978", "Lord of the Rings, The (1978)"),
        ("mad max", "Mad Max (1979)"),
        ("the empire strikes back", "Star Wars: Episode V -"),
        ("raiders of the last ark", "Raiders of the Lost Ark (Indiana"),
        ("one flew over the birds nest", "One Flew Over"),
    ],
)
def test_real_titles_as_people_remember_them(real_films, query, start):
    columns, index = real_films
    assert columns[0][index.search(query, 1)[0]].startswith(start)
    assert quick_hits(*columns, query, 6) in (None, next(index.hits(query, 6)))


def test_the_right_film_is_first_for_most_queries(real_films):
    (titles, *_), index = real_films
    right = [
        [spoken(titles[at]) for at in index.search(query, 1)] == [name]
        for _, query, name in queries(titles, seed=7, per_rule=60)
    ]
    assert len(right) > 400 and np.mean(right) >= 0.95


@pytest.mark.parametrize(
    ("title", "year", "start"),
    [
        ("Star Wars: The Force Awakens", 2015, "Star Wars: Episode VII"),
        ("Gone in Sixty Seconds", 2000, "Gone in 60 Seconds (2000)"),
        ("Star Wars", 1977, "Star Wars: Episode IV"),
        ("The Godfather Part II", 1974, "Godfather: Part II"),
    ],
)
def test_exports_match_other_spellings(real_films, title, year, start):
    (titles, *_), index = real_films
    assert titles[index.match(title, year)].startswith(start)


def test_the_shortcut_for_one_question_agrees_with_the_index():
    years = np.array([split_year(title)[1] for title in TITLES])
    for query in [
        *TITLES,
        "the matrix",
        "heat",
        "heat 1972",
        "das boot",
        "se7en",
        "amelie",
        "matr",
        "spiderman",
    ]:
        assert quick_hits(TITLES, years, np.zeros(len(years)), query, 6) == next(INDEX.hits(query, 6))
