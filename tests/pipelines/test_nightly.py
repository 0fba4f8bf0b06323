"""A build is the unit: what it stores and remembers, and what later jobs add to it."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from recsys_spark import Model
from recsys_spark.errors import DataError, ModelError, SettingsError
from recsys_spark.store import folders
from recsys_spark.store.publish import NewRun
from recsys_spark.store.runs import published_runs
from tests.pipelines.shop import ITEMS
from tests.store.published import SPARK_FOLDERS

pytestmark = [pytest.mark.slow, pytest.mark.processes]

BUILT = {"items", "neighbors", "content_neighbors", "hybrid_neighbors", "recommender_blend", "histories"}


def meanwhile(monkeypatch, action):
    """Do this once, when the next job has written its tables and is about to publish."""
    prepare = NewRun._prepare

    def act_first(run, spark):
        monkeypatch.setattr(NewRun, "_prepare", prepare)
        action()
        prepare(run, spark)

    monkeypatch.setattr(NewRun, "_prepare", act_first)


def test_later_jobs_work_from_the_build_whatever_happened_to_its_input(shop, cli):
    shop.build("--exclude", shop.ids_file("blocked.txt", "i00"))
    from_the_input = cli(
        "report", "--data", shop.data, "--out", shop.out, "--to", shop.folder / "a.html", "--json"
    )
    shutil.rmtree(shop.data.parent)
    (shop.folder / "blocked.txt").unlink()
    assert cli("report", "--out", shop.out, "--to", shop.folder / "b.html", "--json") == from_the_input
    for options in ([], ["--algorithm", "item-knn", "--measure", "jaccard"]):
        shop.job("recommend-all", *options)
        assert shop.model.manifest.tables.keys() >= {*BUILT, "recommendations"}
        assert (shop.day_of_model(), shop.model.manifest.build, shop.listed()) == (0, 1, set(ITEMS[1:]))


@pytest.mark.parametrize("route", [None, *SPARK_FOLDERS])
def test_stored_ratings_give_what_the_input_gives(shop, spark, monkeypatch, route):
    options = ["--measure", "pearson", "--algorithm", "item-knn", "--exclude", shop.ids_file("ids", "i03")]
    shop.job("recommend-all", "--data", shop.data, *options)
    expected = shop.table("recommendations")
    shutil.rmtree(shop.out)
    shop.build()
    if route:
        monkeypatch.setattr(folders, "folder_of_job", SPARK_FOLDERS[route])
    shop.job("recommend-all", *options)
    pd.testing.assert_frame_equal(shop.table("recommendations"), expected)
    assert (shop.day_of_model(), "i03" in shop.listed()) == (0, False)


def test_touching_the_input_does_not_make_it_another_and_a_hidden_edit_does(shop):
    shop.job("content", "--data", shop.data)
    shop.data.touch()
    shop.job("neighbors", "--data", shop.data)
    assert shop.model.has("content_neighbors")
    before = shop.data.stat()
    shop.data.write_text(shop.data.read_text().replace("3.3", "3.4"))
    os.utime(shop.data, ns=(before.st_atime_ns, before.st_mtime_ns))
    shop.job("neighbors", "--data", shop.data)
    assert not shop.model.has("content_neighbors")


def test_build_repeats_every_option_and_refreshes_the_recommendations(shop, cli, monkeypatch):
    monkeypatch.chdir(shop.folder)
    blocked = shop.ids_file("blocked.txt", "i00")
    cli(
        "build",
        "--data",
        "data",
        "--exclude",
        "blocked.txt",
        "--top-k",
        4,
        "--where",
        "rating > 0",
        "--keep-runs",
        5,
    )
    cli("recommend-all", "-n", 3, "--algorithm", "item-knn")
    shop.next_day()
    blocked.write_text("i00\ni01")
    monkeypatch.chdir(shop.data.parent)
    cli("build", "--out", shop.out)
    for remembered in ("--top-k 4", "--where 'rating > 0'", "--keep-runs 5", f"--exclude {blocked}"):
        assert remembered in cli.stderr
    tables = shop.model.manifest.tables
    assert (tables["neighbors"].about["top_k"], tables["recommendations"].about) == (
        4,
        {"algorithm": "item-knn", "n": 3},
    )
    assert (shop.day_of_model(), shop.listed()) == (1, set(ITEMS[2:]))

    cli("recommend-all", "--out", shop.out, "-n", 3, "--algorithm", "item-knn")
    assert shop.model.manifest.tables["recommendations"] == tables["recommendations"]  # not made twice

    blocked.unlink()
    cli("build", "--out", shop.out)
    assert "is gone" in cli.stderr
    assert shop.listed() == set(ITEMS[2:])

    cli("build", "--out", shop.out, "--fresh")
    assert "No longer blocking" in cli.stderr
    assert shop.model.manifest.tables["neighbors"].about["top_k"] == 100
    assert shop.model.has("recommendations") and shop.listed() == set(ITEMS)


def test_a_link_to_the_latest_export_is_followed_again(shop):
    link = shop.folder / "latest.csv"
    for name in ("monday.csv", "tuesday.csv"):
        link.unlink(missing_ok=True)
        link.symlink_to(shutil.copy(shop.data, shop.data.with_name(name)))
        shop.job("neighbors", *([] if shop.out.exists() else ["--data", link]))
        shop.next_day()
    assert shop.day_of_model() == 1


def test_a_later_exclusion_reaches_every_table_and_the_next_build(shop):
    shop.build("--exclude", shop.ids_file("never.txt", "i00"))
    before = shop.table("hybrid_neighbors").query("neighbor_id != 'i01'")
    shop.job("recommend-all", "--exclude", shop.ids_file("sold out.txt", "i01"))
    assert (
        shop.table("hybrid_neighbors")
        .drop(columns="rank")
        .equals(before.drop(columns="rank").reset_index(drop=True))
    )
    assert next(iter(Model.open(shop.out).neighbor_tables)) == "hybrid"
    assert (shop.day_of_model(), shop.listed()) == (0, set(ITEMS[2:]))
    shop.job("neighbors", "--measure", "jaccard")
    assert shop.listed() == set(ITEMS[2:])

    shop.job("content", "--exclude", shop.ids_file("sold out.txt", "i02"))
    assert shop.listed() == set(ITEMS) - {"i00", "i02"}
    shop.next_day()
    shop.job("build")
    assert (shop.day_of_model(), shop.listed()) == (1, set(ITEMS) - {"i00", "i02"})


def test_one_recipe_does_not_leak_into_the_next(shop):
    def about():
        return [
            shop.model.manifest.tables["neighbors"].about[key] for key in ("measure", "shrinkage", "top_k")
        ]

    shop.job("neighbors", "--data", shop.data, "--measure", "pearson", "--top-k", 3, "--min-mean", 4.2)
    shop.job("neighbors")
    assert about() == ["pearson", 20, 3] and shop.listed() < set(ITEMS)
    shop.job("neighbors", "--measure", "euclidean")
    assert about() == ["euclidean", 0, 100] and shop.listed() == set(ITEMS)
    shop.job("build", "--measure", "cosine")
    assert about() == ["cosine", 20, 100]


def test_recommend_all_never_drops_a_model_that_stored_no_ratings(shop):
    shop.job("neighbors", "--data", shop.data)
    shop.next_day()
    with pytest.raises(ModelError, match="input has changed since build 1"):
        shop.job("recommend-all")
    assert shop.model.has("neighbors")


def test_a_build_that_finishes_during_recommend_all(shop, monkeypatch):
    shop.build()
    shop.next_day()
    meanwhile(monkeypatch, lambda: shop.job("build"))
    shop.job("recommend-all")
    assert shop.model.manifest.tables.keys() == {*BUILT, "terms", "trends", "recommendations"}
    assert (shop.day_of_model(), shop.listed()) == (1, set(ITEMS))


def test_a_choice_that_is_made_during_a_build_is_not_lost(shop, monkeypatch):
    shop.build()
    shop.next_day()
    meanwhile(monkeypatch, lambda: shop.job("recommend-all", "--exclude", shop.ids_file("ids", "i00")))
    shop.job("build")
    assert shop.model.has("recommendations")
    assert (shop.day_of_model(), shop.listed()) == (1, set(ITEMS[1:]))


def test_keeping_and_rollback_count_builds_and_runs_shows_a_failure(shop, cli):
    for _ in range(3):
        shop.build("--items", "none", "--keep-runs", 2)
        shop.job("recommend-all")
        shop.job("evaluate", "--algorithms", "popular")
        shop.job("neighbors", "--of", "users")
        shop.next_day()
    assert {run.manifest.build for run in published_runs(shop.model.folder)} == {5, 9}

    shop.data.write_text("user_id,item_id,rating\nann,i00,good\n")
    with pytest.raises(DataError) as refused:
        shop.job("build")
    *published, failed = json.loads(cli("runs", "--model", shop.out, "--json"))
    assert (published[0]["current"], failed["status"], failed["job"]) == (True, "failed", "build")
    assert failed["cause"] == " ".join(str(refused.value).splitlines())
    assert failed["cause"] in cli("runs", "--model", shop.out)

    cli("rollback", "--model", shop.out)
    assert shop.day_of_model() == 1
    assert shop.model.manifest.tables.keys() >= {"recommendations", "evaluation", "user_neighbors"}


def test_no_output_replaces_an_input_or_a_models_file(shop, cli):
    blocked, config = shop.ids_file("blocked.csv", "i00"), shop.ids_file("base.toml", "top-k = 5")
    shop.build("--exclude", blocked)
    (shop.folder / "link.csv").symlink_to(shop.data)
    part = Path(shop.model.path("neighbors"), "part-00000.parquet")
    files = {path: path.read_bytes() for path in shop.folder.rglob("*") if path.is_file()}
    for target in (shop.data, shop.folder / "link.csv", shop.data.with_name("items.csv"), blocked, part):
        with pytest.raises(SettingsError, match="--to"):
            cli("export", "items", "--model", shop.out, "--to", target)
        with pytest.raises(SettingsError, match="--to"):
            shop.job("tune", "--to", target)
    for arguments in (
        ["tune", "--config", config, "--to", config],
        ["tune", "--exclude", config, "--to", config],
        ["report", "--to", part.with_name("report.html")],
    ):
        with pytest.raises(SettingsError, match="--to"):
            shop.job(*arguments)
    assert {path: path.read_bytes() for path in files} == files

    cli("export", "neighbors", "--model", shop.out, "--to", beside := shop.data.with_name("neighbors.jsonl"))
    beside.unlink()
    shop.job("neighbors", "--data", shop.data.parent)
    with pytest.raises(SettingsError, match="the next job would read it"):
        cli("export", "neighbors", "--model", shop.out, "--to", shop.data.with_name("neighbors.csv"))
