"""Every command that the product suggests is read from its output and run as printed."""

import re
import shlex

import pytest

from recsys_spark import RecsysError
from recsys_spark.cli import commands
from recsys_spark.store.runs import current_run
from tests.pipelines.shop import Shop


@pytest.fixture
def follow(spark, cli, tmp_path, monkeypatch):
    """Runs a command, and then those that it suggests. Returns these."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RECSYS_SPARK_COMMAND", raising=False)

    def run(*arguments):
        try:
            said = cli(*arguments) + cli.stderr
        except RecsysError as error:
            said = str(error)
        hints = [
            shlex.split(hint) for hint in re.findall(r"(?:`|^  )recsys-spark ([^`\n]+)", said, re.MULTILINE)
        ]
        for words in hints:
            if words[0] == "serve":  # it would not return
                assert current_run(
                    commands.get_command(None, "serve").make_context("", words[1:]).params["model_uri"]
                )
            else:
                cli(*words)
        return [words[0] for words in hints]

    return run


@pytest.mark.parametrize(
    ("first", "title", "rating"),
    [
        (-4029704725707465084, "", ""),
        ("a", "--help", 3),
        ("a", "E=mc² $HOME 'n' \\", ""),
        ("a", "???", 1),
        ("a b", "id:7", 0.5),
    ],
)
def test_what_build_suggests(follow, cli, tmp_path, first, title, rating):
    rows = [
        [user, item, title if item == first else "", rating]
        for user in range(4)
        for item in (first, user, 9)[: 2 + user % 2]
    ]
    columns = [0, 1, *([2] if title else []), *([3] if rating else [])]
    lines = [["user", "item", "title", "rating"], *rows]
    (tmp_path / "events.csv").write_text("\n".join(",".join(str(row[i]) for i in columns) for row in lines))
    assert follow("build", "--data", "events.csv", "--out", "my model") == ["similar", "recommend", "serve"]
    if not title:
        assert f"[id {first}]" in cli("similar", first, "-n", 1, "--model", "my model")


@pytest.mark.slow
@pytest.mark.processes
def test_what_errors_and_remarks_suggest(follow, spark, tmp_path):
    (tmp_path / "my shop").mkdir()
    shop = Shop(tmp_path / "my shop")
    model, out = ["--model", shop.out], ["--out", shop.out]
    assert follow("top", "--model", "new one") == ["build"]
    assert current_run("new one").manifest.simulated

    shop.job("neighbors", "--data", shop.data)
    assert follow("rollback", *model) == ["runs"]
    shop.next_day()
    assert follow("recommend-all", *out) == ["build"]
    assert follow("recommend", "--user", 1, "--algorithm", "popular", *model) == ["recommend-all"]
    assert follow("recommend", "--user", 1, "--algorithm", "no such", *model) == []

    shop.next_day()
    shop.job("neighbors")
    assert follow("recommend", "--user", 1, *model) == ["recommend-all"]
    assert follow("similar", "thing", "--by", "hybrid", *model) == ["build"]
    for damage in (lambda data: data[:-1], lambda data: data[::-1]):
        shop.job("build")
        (file,) = (shop.out / shop.model.manifest.table_folder("items")).iterdir()
        file.write_bytes(damage(file.read_bytes()))
        assert follow("top", *model) == ["rollback"]
    assert shop.day_of_model() == 2

    assert follow(
        "tune", "--algorithm", "popular", "--test-share", 0.4, "--to", "my settings.toml", *out
    ) == ["build"]
    assert shop.model.has("recommender_popular")

    spark.sql(f"CREATE SCHEMA hinted LOCATION '{tmp_path}/warehouse'")
    try:
        shop.next_day()
        shop.job("content", "--table-prefix", "hinted.shop")
        assert follow("rollback", *model) == ["rollback"]
        assert spark.table("hinted.shop_items").groupBy().sum("rating_count").first()[0] == len(shop.days[2])
    finally:
        spark.sql("DROP SCHEMA hinted CASCADE")
