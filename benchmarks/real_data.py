"""Building a model from part of a real data set."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from recsys_spark import Model
from recsys_spark.cli import run


def data_folder() -> Path:
    return Path(os.environ["RECSYS_TEST_DATA"])


def tables_of(ratings: pd.DataFrame, catalog: Iterable[Path] = (), n: int = 10) -> dict[str, pd.DataFrame]:
    """The tables that `build` and `recommend-all` make with no options."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        data, model = Path(folder, "data"), Path(folder, "model")
        data.mkdir()
        ratings.to_csv(data / "ratings.csv", index=False)
        for file in catalog:
            shutil.copy(file, data)
        run(["build", "--data", str(data), "--out", str(model)])
        run(["recommend-all", "--out", str(model), "-n", str(n)])
        stored = Model.open(model).run
        return {name: stored.read(name).to_pandas() for name in stored.manifest.tables}
