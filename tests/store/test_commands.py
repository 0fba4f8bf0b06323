import csv
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from recsys_spark.errors import ModelError, SettingsError
from recsys_spark.store.runs import current_run
from tests.store.published import items, neighbors, publish

TITLES = ["=SUM(1)", 'Say "Hi", Bob', "-1\n+2"]
ITEMS = items(TITLES, genres=[["Drama", "War"], [], None], mean_rating=[-1.5, None, 2.0])


def test_rollback_steps_further_back_each_time(tmp_path, cli):
    for title in "ABC":
        publish(tmp_path, {"items": items(title)})
    for title in "BA":
        cli("rollback", "--model", tmp_path)
        assert current_run(tmp_path).read("items") == items(title)
    with pytest.raises(ModelError, match="no earlier build"):
        cli("rollback", "--model", tmp_path)
    cli("rollback", "--model", tmp_path, "--to", 3)
    assert current_run(tmp_path).read("items") == items("C")
    assert "rollback to 3" in cli("runs", "--model", tmp_path)


def test_runs_gives_each_tables_path_and_a_summary(tmp_path, cli):
    publish(tmp_path, {})
    run = publish(tmp_path, {"neighbors": neighbors({1: [2, 3]})}, figures={"n_ratings": 7})
    assert run.path("neighbors") in cli("runs", "--model", tmp_path)
    new, old = json.loads(cli("runs", "--model", tmp_path, "--json", "--prune"))
    assert (new["current"], old["current"], new["figures"]) == (True, False, {"n_ratings": 7})
    assert pq.read_table(new["tables"]["neighbors"]["path"]).num_rows == 2


@pytest.mark.parametrize("command", ["runs", "rollback", "top", "similar"])
def test_a_missing_model_names_the_remedy(tmp_path, cli, command):
    with pytest.raises(ModelError, match="recsys-spark build"):
        cli(command, "--model", tmp_path / "nothing")


def test_exports_hold_the_table_and_formulas_stay_text(tmp_path, cli):
    publish(tmp_path, {"items": ITEMS})
    for suffix in ("parquet", "jsonl", "csv"):
        cli("export", "items", "--to", tmp_path / f"items.{suffix}", "--model", tmp_path)
    assert pq.read_table(tmp_path / "items.parquet").to_pylist() == ITEMS.to_pylist()
    assert [
        json.loads(line) for line in (tmp_path / "items.jsonl").read_text().splitlines()
    ] == ITEMS.to_pylist()
    with (tmp_path / "items.csv").open(newline="") as file:
        rows = [(row["title"], row["genres"], row["mean_rating"]) for row in csv.DictReader(file)]
    assert rows == [("'=SUM(1)", "Drama|War", "-1.5"), (TITLES[1], "", ""), ("'-1\n+2", "", "2")]


def test_a_failed_export_leaves_the_earlier_file(tmp_path, cli):
    run = publish(tmp_path / "model", {"items": ITEMS})
    target = tmp_path / "items.csv"
    target.write_text("earlier")
    with pytest.raises(ModelError, match="It has items"):
        cli("export", "itmes", "--to", target, "--model", tmp_path / "model")
    with pytest.raises(SettingsError, match="file that ends in"):
        cli("export", "items", "--to", tmp_path / "items.xlsx", "--model", tmp_path / "model")
    part = Path(run.path("items"), "part-00000.parquet")
    part.write_bytes(b"PAR1" + b"\xff" * 60 + part.read_bytes()[64:])
    with pytest.raises(ModelError):
        cli("export", "items", "--to", target, "--model", tmp_path / "model")
    assert (target.read_text(), len(list(tmp_path.iterdir()))) == ("earlier", 2)
