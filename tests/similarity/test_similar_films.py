"""The default "similar items" table on real films."""

import numpy as np
import pandas as pd
import pytest

from recsys_spark import Model
from recsys_spark.cli import run


@pytest.fixture(scope="module")
def films(real_data):
    return real_data / "ml-latest-small-2018"


@pytest.fixture(scope="module")
def model(spark, films, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    run(["build", "--data", str(films), "--out", str(out)])
    return Model.open(out)


def titles(model, title, **options):
    return " | ".join(model.similar(title, n=10, **options).title)


@pytest.mark.parametrize(
    ("film", "sequel"),
    [
        ("Toy Story (1995)", "Toy Story 2"),
        ("fellowship of the ring", "The Two Towers"),
        ("Matrix, The", "Matrix Reloaded"),
        ("Alien (1979)", "Aliens"),
        ("Godfather, The", "Godfather: Part II, The"),
        ("Paddington (2014)", "Paddington 2"),
    ],
)
def test_direct_sequels_are_in_the_top_10(model, film, sequel):
    assert sequel in titles(model, film)


@pytest.mark.parametrize(
    ("film", "unrelated"),
    [("Lady Bird", "Bird on a Wire"), ("Lady Bird", "Lady and the Tramp"), ("Top Gun", "Golden Gun")],
)
def test_a_shared_title_word_is_not_enough(model, film, unrelated):
    assert unrelated not in titles(model, film)


def test_support_is_the_number_of_shared_raters_and_scores_are_at_most_1(model, films):
    table = model.run.read("hybrid_neighbors").to_pandas()
    raters = pd.read_csv(films / "ratings.csv").groupby("movieId").userId.agg(set).to_dict()
    rows = table.sample(50_000, random_state=0)
    shared = [
        len(raters.get(x, set()) & raters.get(y, set()))
        for x, y in zip(rows.item_id, rows.neighbor_id, strict=True)
    ]
    np.testing.assert_array_equal(rows.support, shared)
    assert 0 < table.score.min() < table.score.max() <= 1


def test_films_with_no_ratings_have_lists_and_appear_in_them(model):
    items, hybrid = (model.run.read(name).to_pandas() for name in ("items", "hybrid_neighbors"))
    unrated = set(items.item_id[items.rating_count == 0])
    assert unrated <= set(hybrid.item_id)
    assert unrated & set(hybrid.neighbor_id)


def test_with_a_catalog_alone_title_words_do_not_lead(spark, cli, films, tmp_path):
    cli("content", "--items", films / "movies.csv", "--out", tmp_path)
    model = Model.open(tmp_path)
    assert "Lady" not in titles(model, "Lady Bird")
    assert "Toy Story 2" in titles(model, "Toy Story (1995)")
