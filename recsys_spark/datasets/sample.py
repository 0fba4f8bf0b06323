"""The built-in sample: well-known films, with ratings by simulated people.

In sample_films.csv, `audience` and `series` only steer the simulation, and an audience's films are
listed from the best known down.
"""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from recsys_spark.engine import scratch

N_USERS = 1500
FIRST_TIME = 1_640_995_200  # 2022-01-01, after the newest film
YEAR = 365 * 86_400
# For each trait of a film: the share of its values that a person is keen on, and how much that adds.
TRAITS = {"audience": (0.15, 2.4), "series": (0.15, 2.4), "director": (0.1, 1.4), "genres": (0.25, 1.4)}

Film = dict[str, str]


@cache
def sample_folder() -> Path:
    """A MovieLens-like folder that lasts as long as this process, so the sample is read as any input is."""
    text = files("recsys_spark.datasets").joinpath("sample_films.csv").read_text("utf-8")
    films = list(csv.DictReader(text.splitlines()))
    folder = scratch.new_folder()
    movies = (
        (item_id, f"{film['title']} ({film['year']})", film["genres"], film["director"])
        for item_id, film in enumerate(films, start=1)
    )
    _write(folder / "movies.csv", ["movieId", "title", "genres", "director"], movies)
    _write(folder / "ratings.csv", ["userId", "movieId", "rating", "timestamp"], simulate(films))
    return folder


def simulate(films: Sequence[Film]) -> Iterable[tuple[int, int, float, int]]:
    """People watch famous films and those that suit their taste, and rate the latter higher."""
    random = np.random.RandomState(0)  # unlike the newer generators, its streams are frozen
    preference = sum(
        weight * _keenness(random, [film[trait] for film in films], share)
        for trait, (share, weight) in TRAITS.items()
    )
    fame = _fame(films)
    shape = N_USERS, len(films)

    # The largest of (log weight + Gumbel noise) are a weighted sample without replacement.
    choice_order = np.argsort(-(preference + fame + random.gumbel(size=shape)), axis=1)
    n_watched = np.clip(random.lognormal(3.4, 0.5, N_USERS), 10, len(films) // 2).astype(int)
    user_idx, turn = np.nonzero(np.arange(len(films)) < n_watched[:, None])
    item_idx = choice_order[user_idx, turn]

    generosity = random.normal(0, 0.3, (N_USERS, 1))
    stars = 3.0 + 0.35 * preference + 0.25 * fame + generosity + random.normal(0, 0.5, shape)
    ratings = np.clip(np.round(2 * stars[user_idx, item_idx]) / 2, 0.5, 5)
    joined = FIRST_TIME + random.randint(0, 2 * YEAR, N_USERS)
    times = joined[user_idx] + random.randint(0, YEAR, len(user_idx))
    return zip(
        (user_idx + 1).tolist(), (item_idx + 1).tolist(), ratings.tolist(), times.tolist(), strict=True
    )


def _keenness(random: np.random.RandomState, cells: Sequence[str], share: float) -> np.ndarray:
    """[user, film]: how much of the film's values, such as its genres, the user is keen on."""
    values = sorted({value for cell in cells for value in cell.split("|") if value})
    has_value = np.array([[value in cell.split("|") for cell in cells] for value in values], float)
    is_keen = random.random_sample((N_USERS, len(values))) < share
    return is_keen @ (has_value / np.maximum(has_value.sum(axis=0), 1))


def _fame(films: Sequence[Film]) -> np.ndarray:
    listed: Counter[str] = Counter()
    ranks = []
    for film in films:
        listed[film["audience"]] += 1
        ranks.append(listed[film["audience"]])
    return -0.5 * np.log(ranks)


def _write(path: Path, names: list[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([names, *rows])
