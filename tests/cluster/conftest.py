import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from scripts.checkout import ROOT
from tests.cluster.support import LOCAL, every_job

GENRES = ["Action", "Comedy", "Drama", "Horror", "Romance", "Sci-Fi"]


@pytest.fixture(scope="session")
def films(tmp_path_factory):
    """A synthetic MovieLens folder in which each user leans to one genre. A few films are unrated."""
    random = np.random.default_rng(0)
    folder = tmp_path_factory.mktemp("films")
    ids, genres = 3 * np.arange(160) + 1, random.integers(len(GENRES), size=(160, 2))
    titles = [f'Amélie, "Part {item % 7}" of {item} ({1950 + item % 70})' for item in ids]
    names = ["|".join(GENRES[genre] for genre in np.unique(pair)) for pair in genres]
    pd.DataFrame({"movieId": ids, "title": titles, "genres": names}).to_csv(
        folder / "movies.csv", index=False
    )
    users, items = np.indices((300, 150)).reshape(2, -1)
    liked = genres[items, 0] == users % len(GENRES)
    stars = np.clip(random.integers(1, 9, len(users)) + 3 * liked, 1, 10) / 2
    times = random.integers(10**9, 16 * 10**8, len(users))
    ratings = pd.DataFrame({"userId": users + 1, "movieId": ids[items], "rating": stars, "timestamp": times})
    ratings[random.random(len(users)) < 0.1 + 0.4 * liked].to_csv(folder / "ratings.csv", index=False)
    return folder


@pytest.fixture(scope="session")
def expected(films, tmp_path_factory):
    """Every job's results in local mode."""
    return every_job(films, tmp_path_factory.mktemp("expected"), [*LOCAL, "spark.sql.ansi.enabled=true"])


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A fresh copy of the project, with a space in its path and no .venv."""
    folder = tmp_path_factory.mktemp("fresh") / "my checkout"
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    yield folder
    shutil.rmtree(folder)
