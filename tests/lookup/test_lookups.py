import io
import json
import shutil
import subprocess
import sys

import pytest

from recsys_spark.errors import ModelError, NotFoundError, SettingsError
from recsys_spark.lookup.model import Model
from recsys_spark.lookup.options import SimilarOptions
from recsys_spark.store.runs import StoredRun
from tests.store.published import items, neighbors, origin, publish

ITEMS = items(
    [
        "Matrix, The (1999)",
        "Matrix Reloaded, The (2003)",
        "Hamlet (2000)",
        "Hamlet (2000)",
        "Odd\x1b[2J\n[b]one",
    ],
    year=[1999, 2003, 2000, 2000, None],
    genres=[["Sci-Fi"], ["Action", "Sci-Fi"], ["Drama"], ["Drama"], None],
    mean_rating=[4.0, 3.0, 4.5, 5.0, None],
    imdb_id=["0133093", None, None, None, None],
)
LISTS = {1: [2, 5, 4, 3], 2: [1], 3: [4, 1], 4: [3]}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    publish(tmp_path / "model", {"items": ITEMS, "neighbors": neighbors(LISTS)}, about={"measure": "cosine"})
    monkeypatch.chdir(tmp_path)
    return tmp_path / "model"


def ids(rows):
    return [row["item_id"] for row in (json.loads(rows) if isinstance(rows, str) else rows)]


def test_a_misspelt_title_is_resolved_and_shown(folder, cli):
    assert cli("similar", "teh", "matrix").startswith(
        "Like Matrix, The (1999) [id 1], from neighbors, cosine"
    )
    assert ids(cli("similar", "teh matrix", "--json", "-n", 2)) == [2, 5]
    assert "to mean Matrix, The (1999)" in cli.stderr


def test_two_films_of_one_name_are_both_offered(folder, cli):
    assert ids(cli("similar", "Hamlet (2000)", "--json")) == [4, 1]
    assert "[id 3]" in cli.stderr and "[id 4]" in cli.stderr


@pytest.mark.parametrize(
    ("option", "expected"),
    [(["--genre", "drama"], [4, 3]), (["--min-mean", 4.6], [4]), (["--min-ratings", 30], [2, 3])],
)
def test_filters_come_before_the_cut(folder, cli, option, expected):
    assert ids(cli("similar", "--id", 1, "-n", 2, "--json", *option)) == expected
    assert ("pass the filters" in cli.stderr) == (len(expected) < 2)


def test_no_neighbors_is_said_plainly(tmp_path, cli):
    publish(tmp_path, {"neighbors": neighbors({})})
    assert cli("similar", "A", "--model", tmp_path).startswith("No neighbors for A")
    assert cli("similar", "A", "--model", tmp_path, "--json").strip() == "[]"
    assert Model.open(tmp_path).warm().similar("A").empty


def test_the_prompt_outlasts_a_miss(folder, cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("zzzz\nid:99\nid:4\nmatrix reloaded\n"))
    assert cli("similar").count("Like ") == 2
    assert "'zzzz'" in cli.stderr and "'99'" in cli.stderr


def test_titles_cannot_steer_the_terminal(folder, cli):
    for printed in (cli("similar", "--id", 1), cli("top"), cli("similar", "odd") + cli.stderr):
        assert "Odd [2J [b]one" in printed and "\x1b" not in printed


def test_mistakes_name_their_cause(folder):
    model = Model.open(folder)
    for unknown in ("01", 99, 2**70, "x"):
        with pytest.raises(NotFoundError):
            model.similar(id=unknown)
    with pytest.raises(ModelError, match="only by ratings"):
        model.similar("hamlet", by="content")
    with pytest.raises(SettingsError, match="Action, Drama, Sci-Fi"):
        model.similar("hamlet", genre="Western")


def test_the_default_table_is_the_last_built_and_hybrid_within_a_run(folder):
    publish(folder, dict.fromkeys(["hybrid_neighbors", "content_neighbors"], neighbors(LISTS)))
    assert Model.open(folder).neighbor_table().name == "hybrid_neighbors"
    publish(folder, {"neighbors": neighbors(LISTS)})
    assert Model.open(folder).neighbor_table().name == "neighbors"


@pytest.mark.parametrize(("shrinkage", "distance"), [(0, 1.0), (5, 0.0)])
def test_euclidean_shows_the_distance(folder, shrinkage, distance):
    publish(
        folder,
        {"neighbors": neighbors({1: [2], 2: [1]})},
        about={"measure": "euclidean", "shrinkage": shrinkage},
    )
    assert Model.open(folder).similar_rows(1)[0]["distance"] == distance


def test_text_ids_stay_apart(tmp_path):
    lists = {"007": ["7"], "7": ["a/b", "007"]}
    publish(tmp_path, {"items": items(item_id=["7", "007", "a/b"]), "neighbors": neighbors(lists)})
    for model in (Model.open(tmp_path), Model.open(tmp_path).warm()):
        assert {item: ids(model.similar_rows(item)) for item in lists} == lists


@pytest.mark.parametrize("cache", ["cache", "not-a-folder"])
def test_a_warm_model_gives_the_same_answers_after_its_run_is_gone(folder, monkeypatch, cache):
    (folder.parent / "not-a-folder").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder.parent / cache))
    cold = [Model.open(folder).similar_rows(item) for item in range(1, 6)]
    first, second = Model.open(folder).warm(), Model.open(folder).warm()
    shutil.rmtree(folder)
    for model in (first, second):
        assert [model.similar_rows(item) for item in range(1, 6)] == cold
        assert ids(model.similar_rows("1", options=SimilarOptions(exclude=["2", 4, "unknown"]))) == [5, 3]
        assert ids(model.search("matr")) == [1, 2]


def test_an_imdb_id_outranks_the_title(folder):
    assert Model.open(folder).match("Hamlet", 2000, "tt0133093") == 1


def test_top_charts(folder, cli):
    rows = json.loads(cli("top", "-n", 2, "--min-ratings", 30, "--json"))
    assert [(row["chart"][:4], row["item_id"]) for row in rows] == [
        ("most", 1),
        ("most", 2),
        ("best", 3),
        ("best", 1),
    ]
    assert Model.open(folder).top("best-rated", genre="Sci-Fi").item_id.tolist() == [1, 2]


def test_the_sample_is_labelled(folder, cli):
    publish(folder, {"neighbors": neighbors({1: [2]})}, origin("sample", "sample", simulated=True))
    assert all("simulated" in cli(*command) for command in (["similar", "A"], ["top"], ["runs"]))


def test_a_look_up_imports_nothing_heavy(folder):
    script = (
        "import sys; from recsys_spark.cli import run; run(['similar', 'teh matrix', '--genre', 'drama']);"
        "assert not {'pyspark', 'pandas', 'numba'} & set(sys.modules)"
    )
    assert (
        "Hamlet"
        in subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    )


def test_lists_that_straddle_batches_are_mapped_whole(folder, monkeypatch):
    model, batches = Model.open(folder), StoredRun.batches
    monkeypatch.setattr(StoredRun, "batches", lambda run, name, _, columns: batches(run, name, 3, columns))
    model.warm()
    assert {item: ids(model.similar_rows(item)) for item in LISTS} == LISTS
