import csv
import random

import pytest

from recsys_spark.cli import run
from tests.serving.server import serving

PRODUCTS = {
    "tea/green 100g": "Green tea",
    "007": "Kettle",
    "7": "Teapot",
    "50% off?#1&2": "Strainer",
    "crème": '<script>window.injected = true</script><img src=x onerror="window.injected = true">',
    **{f"mug-{number}": f"Mug number {number}" for number in range(15)},
}


@pytest.fixture(scope="session")
def films(spark, tmp_path_factory):
    """A model of the built-in sample."""
    folder = tmp_path_factory.mktemp("films") / "model"
    run(["build", "--out", str(folder)])
    return folder


@pytest.fixture(scope="session")
def shop(spark, tmp_path_factory):
    """A model of purchases: awkward text ids, and no ratings, years or genres."""
    folder = tmp_path_factory.mktemp("shop")
    chance = random.Random(0)
    with (folder / "orders.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [("user_id", "item_id", "title")]
            + [
                (f"eu/buyer {n}", *product)
                for n in range(60)
                for product in chance.sample(list(PRODUCTS.items()), 6)
            ]
        )
    run(["build", "--data", str(folder / "orders.csv"), "--out", str(folder / "model")])
    return folder / "model"


@pytest.fixture(scope="session")
def long_ids(spark, tmp_path_factory):
    """Neighbors and nothing else, for three ids that a float cannot tell apart."""
    folder = tmp_path_factory.mktemp("long_ids")
    rows = [f"{user},{2**62 + item},{1 + (user + item) % 5}" for user in range(9) for item in range(3)]
    (folder / "ratings.csv").write_text("\n".join(["user_id,item_id,rating", *rows]))
    run(["neighbors", "--data", str(folder / "ratings.csv"), "--out", str(folder / "model")])
    return folder / "model"


@pytest.fixture(scope="session")
def served():
    """`with served(folder) as address`: a real server on a free loopback port."""
    return serving
