"""`model_v1` was built from the simulated sample. Later releases must open it, so never rebuild it."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsys_spark.lookup.model import Model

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


def test_later_jobs_add_to_it_and_a_build_repeats_it(spark, cli, tmp_path):
    out = shutil.copytree(STORED, tmp_path / "model")
    (manifest,), (items,) = out.glob("manifests/*"), out.glob("runs/*/items/*")
    # As `build --exclude` would have stored it, from a file that is gone, and with an input that has moved.
    table, stored = pq.read_table(items), json.loads(manifest.read_text())
    blocked = table["item_id"][0].as_py()
    pq.write_table(
        table.drop_columns("listable").append_column("listable", pa.array([False] + [True] * 287)), items
    )
    stored["tables"]["items"]["files"][items.name] = items.stat().st_size
    stored["origin"]["ratings"]["fingerprint"] = "another"
    stored["settings"]["exclude"] = "gone.txt"
    manifest.write_text(json.dumps(stored))

    cli("recommend-all", "--out", out, "-n", 3)
    model = Model.open(out)
    assert model.run.manifest.tables.keys() == {*stored["tables"], "excluded", "recommendations"}
    for user, rows in model.run.read("recommendations").to_pandas().groupby("user_id"):
        assert rows.item_id.tolist() == model.recommend(user, n=3).item_id.tolist()

    cli("build", "--out", out)
    assert "--where 'userId <= 150' --top-k 5 --ease-items 30" in cli.stderr
    run = Model.open(out).run
    assert (run.manifest.figures["n_users"], run.manifest.tables["recommendations"].rows) == (150, 450)
    assert (
        blocked
        not in run.read("recommendations")["item_id"].to_pylist()
        + run.read("neighbors")["neighbor_id"].to_pylist()
    )
    cli("rollback", "--model", out)
    assert Model.open(out).run.manifest.tables == model.run.manifest.tables
