import numpy as np
import pandas as pd
import pytest

from recsys_spark import release
from recsys_spark.ml import Recommender

COLUMNS = {"userCol": "who", "itemCol": "what", "ratingCol": "stars"}


@pytest.fixture(scope="session")
def ratings():
    """Synthetic. Users have ids past 32 bits and items text ones, and each user leans to a third of them."""
    random = np.random.default_rng(0)
    users, items = np.indices((90, 60)).reshape(2, -1)
    liked = users % 3 == items % 3
    rows = pd.DataFrame(
        {
            "who": users + 2**40,
            "what": [f"film {item}" for item in items],
            "stars": (random.integers(1, 4, len(users)) + 2 * liked).astype(float),
            "timestamp": random.integers(10**9, 16 * 10**8, len(users)),
        }
    )
    return rows[random.random(len(rows)) < 0.1 + 0.4 * liked].reset_index(drop=True)


@pytest.fixture(scope="session")
def frame(spark, ratings):
    return spark.createDataFrame(ratings).coalesce(2)


@pytest.fixture(scope="session")
def recommender():
    return Recommender(**COLUMNS)


@pytest.fixture(scope="session")
def model(recommender, frame):
    yield (fitted := recommender.fit(frame))
    release(fitted)


@pytest.fixture(scope="session")
def saved(model, tmp_path_factory):
    model.save(str(folder := tmp_path_factory.mktemp("saved")))
    return folder
