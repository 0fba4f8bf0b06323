"""`model_v1` was built from the simulated sample. Later releases must open it, so never rebuild it."""

from pathlib import Path

import pytest

from recsys_spark.model import Model

STORED = Path(__file__).with_name("model_v1")


@pytest.mark.parametrize("warm", [False, True])
def test_a_model_of_format_1_still_answers(warm, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model = Model.open(STORED).warm() if warm else Model.open(STORED)
    assert (model.run.manifest.format_version, model.simulated) == (1, True)
    assert list(model.neighbor_tables) == ["hybrid", "ratings", "content"]
    assert model.similar("star wars", n=2).item_id.tolist() == [2, 3]
    assert len(model.recommend(user_id=1, n=5)) == 5
    assert len(model.recommend(ratings={model.resolve("alien").item["item_id"]: 5}, n=5)) == 5
