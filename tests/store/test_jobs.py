"""Publishing as real jobs do it."""

import json

import pytest

from recsys_spark.errors import ModelError
from recsys_spark.lookup.model import Model


def write_ratings(path, n_users):
    rows = [f"u{user},{item},{1 + user % 5}" for user in range(n_users) for item in "AB"]
    path.write_text("\n".join(["user_id,item_id,rating", *rows]))
    return path


@pytest.mark.usefixtures("spark")
def test_real_ratings_replace_the_sample_in_the_folder_that_holds_them(tmp_path, cli):
    cli("build", "--out", tmp_path)
    assert "simulated" in cli("similar", "toy story", "--model", tmp_path)
    ratings = write_ratings(tmp_path / "ratings.csv", 20)
    before = ratings.read_text()

    cli("neighbors", "--data", tmp_path, "--out", tmp_path)
    assert [row["item_id"] for row in json.loads(cli("similar", "A", "--json", "--model", tmp_path))] == ["B"]
    assert "simulated" not in cli.stderr
    assert set(Model.open(tmp_path).run.manifest.tables) == {"items", "neighbors"}
    assert ratings.read_text() == before

    write_ratings(ratings, 4)
    with pytest.raises(ModelError, match="ratings fell from 40 to 8"):
        cli("neighbors", "--out", tmp_path)
    assert Model.open(tmp_path).item("A")["rating_count"] == 20
