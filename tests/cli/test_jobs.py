import json

import pytest

from recsys_spark.cli import COMMANDS, main
from recsys_spark.cli.jobs import parse_job
from recsys_spark.engine.java import require_java
from recsys_spark.errors import PlatformError, SettingsError
from recsys_spark.settings.jobs import JOBS
from recsys_spark.store.runs import current_run


def neighbors_in(model):
    return [tuple(row.values()) for row in current_run(model).read("neighbors").to_pylist()]


def test_every_command_has_help(cli):
    assert all(job in COMMANDS for job in JOBS)
    assert all(f"Usage: recsys-spark {name}" in cli(name, "--help") for name in COMMANDS)


def test_the_command_line_wins_over_the_config(tmp_path):
    (tmp_path / "c.toml").write_text('top-k = 5\nmin_ratings = 3\nmeasure = "euclidean"\n')
    settings = parse_job(["neighbors", "--config", str(tmp_path / "c.toml"), "--top-k", "7"])
    assert (settings.top_k, settings.min_ratings, settings.min_support, settings.shrinkage) == (7, 3, 0, 0)


def test_an_unknown_config_key_is_an_error(tmp_path):
    (tmp_path / "c.toml").write_text("top_kk = 5\n")
    with pytest.raises(SettingsError, match="top_kk"):
        parse_job(["neighbors", "--config", str(tmp_path / "c.toml")])


@pytest.mark.parametrize("option", [("--top-k", "0"), ("--shrinkage", "nan"), ("--measure", "cos")])
def test_a_bad_option_exits_with_a_message(option, capsys):
    with pytest.raises(SystemExit) as exited:
        main(["neighbors", *option])
    assert exited.value.code == 1
    assert f"{option[0]} '{option[1]}'" in capsys.readouterr().err


@pytest.mark.parametrize(("says", "message"), [(None, "there is none"), ('"1.7.0_80"', "is Java 7")])
def test_a_missing_or_wrong_java_says_what_to_install(tmp_path, monkeypatch, says, message):
    if says:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/java").write_text(f"#!/bin/sh\necho 'java version {says}' >&2\n")
        (tmp_path / "bin/java").chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(PlatformError, match=f"{message}.*Install Java 17"):
        require_java()


def test_the_latest_rating_wins_across_files_and_the_model_remembers_its_input(spark, cli, tmp_path):
    data, model = tmp_path / "days", tmp_path / "model"
    data.mkdir()
    (data / "1.csv").write_text("user,item,rating,timestamp\nu1,A,5,2\nu1,B,5,1\n")
    (data / "2.csv").write_text("rating,item,user,timestamp\n1,A,u1,1\n3,A,u2,1\n3,B,u2,1\n")
    cli("neighbors", "--data", data, "--out", model, "--shrinkage", 0)
    assert neighbors_in(model) == [("A", "B", 1, 1.0, 2), ("B", "A", 1, 1.0, 2)]

    (data / "3.csv").write_text("user,item,rating,timestamp\nu3,A,1,1\nu3,B,1,1\n")
    (tmp_path / "blocked.txt").write_text("A\n")
    cli("neighbors", "--out", model, "--shrinkage", 0, "--exclude", tmp_path / "blocked.txt")
    assert neighbors_in(model) == [("A", "B", 1, 1.0, 3)]


def test_no_shared_raters_is_said_plainly(spark, cli, tmp_path):
    (tmp_path / "ratings.csv").write_text("user,item,rating\nu1,A,5\nu2,B,5\nu3,C,5\n")
    cli("neighbors", "--data", tmp_path / "ratings.csv", "--out", tmp_path / "model")
    assert "No neighbors were found" in cli.stderr
    assert json.loads(cli("similar", "--id", "A", "--model", tmp_path / "model", "--json")) == []
