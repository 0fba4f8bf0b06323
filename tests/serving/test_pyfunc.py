import json
import pickle
import shutil
import sys

import pandas as pd
import pytest

from recsys_spark import Model, log_to_mlflow
from scripts.checkout import ROOT
from tests.cluster.support import succeed

STORED = ROOT / "tests" / "store" / "model_v1"
CLIENT = """
import json, sys
sys.modules["pyspark"] = None
import mlflow, pandas

model = mlflow.pyfunc.load_model(sys.argv[1])
import recsys_spark

assert not recsys_spark.__file__.startswith(sys.argv[2])
for column, ids in (("user_id", [7, -1]), ("item_id", [65, -1])):
    print(json.dumps(model.predict(pandas.DataFrame({column: ids}), {"n": 3})["items"].tolist()))
"""


def test_a_model_pickles_after_use():
    model = Model.open(STORED).warm()
    expected = model.recommend(7), model.similar("toy story")
    copy = pickle.loads(pickle.dumps(model))
    pd.testing.assert_frame_equal(copy.recommend(7), expected[0])
    pd.testing.assert_frame_equal(copy.similar("toy story"), expected[1])


@pytest.mark.slow
@pytest.mark.processes
def test_a_logged_model_answers_without_spark_or_its_folder(tmp_path, monkeypatch):
    variables = {"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db", "MLFLOW_DISABLE_TELEMETRY": "true"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    import mlflow

    with mlflow.start_run():
        logged = log_to_mlflow(shutil.copytree(STORED, tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")

    output = succeed(sys.executable, "-c", CLIENT, logged.model_uri, ROOT, cwd=tmp_path, **variables)
    for_users, for_items = (
        [[row["item_id"] for row in rows] for rows in json.loads(line)] for line in output.splitlines()
    )
    model = Model.open(STORED)
    assert for_users == [model.recommend(user, n=3).item_id.tolist() for user in (7, -1)]
    assert for_items == [model.similar(id=65, n=3).item_id.tolist(), []]
