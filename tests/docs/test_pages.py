"""Every command on a page is read from that page and run, in order, as a reader would."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import psutil
import pytest

from recsys_spark.cli import run
from scripts.checkout import ROOT
from tests.cluster.servers import clean_variables, free_port, kill_family
from tests.cluster.support import succeed
from tests.export.databases import postgres_server

SHOP_GUIDE = ROOT / "docs" / "shop.md"
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {SHOP_GUIDE})]
NOT_RUN = {
    "needs AWS": r"aws |docker |recsys-spark .*s3://",
    "needs Databricks": r"databricks |export BUNDLE_|cd conf/databricks",
    "needs a cluster; tests/cluster runs its like": r"spark-submit |SPARK_REMOTE=",
    "needs a database; tests/export runs its like": r".* (postgresql|redis)://|redis-cli ",
    "is what runs this test": r"\./submit\.sh test|pip install ",
    "is a pattern, or part of a command": r"\./submit\.sh \[|--where ",
}
LETTERBOXD = "Name,Year,Rating\nAlien,1979,5\nHeat,1995,3\n"


def snippets(page):
    """The language and the text of each shell command and Python block, and of commands within a sentence."""
    text = page.read_text()
    for found in re.finditer(r"^```(\w*)\n(.*?)^```|`(recsys-spark [^`]+)`", text, re.MULTILINE | re.DOTALL):
        language, block, inline = found.groups()
        if inline:
            yield "sh", inline
        elif language in ("sh", "console"):
            yield from (
                ("sh", line.removeprefix("$ ")) for line in block.replace("\\\n", "").splitlines() if line
            )
        elif language == "python" and page.stem not in ("databricks", "emr"):
            yield "python", block


@pytest.fixture(scope="module")
def readers_folder(spark, real_data, tmp_path_factory):
    """The files that the pages name, and two builds. Its ml-latest-small has the real set's first users."""
    folder = tmp_path_factory.mktemp("reader")
    small = shutil.copytree(
        real_data / "ml-latest-small-2018", folder / "ml-latest-small", copy_function=shutil.copyfile
    )
    small.chmod(0o755)
    ratings, movies = pd.read_csv(small / "ratings.csv"), pd.read_csv(small / "movies.csv")
    known = ratings.movieId.value_counts().index[:400]
    ratings = ratings[(ratings.userId <= 200) & ratings.movieId.isin(known)]
    ratings.to_csv(small / "ratings.csv", index=False)
    movies[movies.movieId.isin(known)].to_csv(small / "movies.csv", index=False)
    for name in ("events", "retail"):
        (folder / name).mkdir()
    ratings.to_csv(folder / "events" / "monday.csv", index=False)
    shutil.copyfile(min((real_data / "online-retail").glob("*.csv")), folder / "retail" / "day.csv")
    shutil.copyfile(small / "movies.csv", folder / "products.csv")
    movies[:99].assign(director="Ann|Bo", cast=movies.genres).to_csv(folder / "films.csv", index=False)
    (folder / "ratings.csv").write_text(LETTERBOXD)
    (folder / "blocked.txt").write_text("2\n")
    pd.Series(known[::2]).to_csv(folder / "stock.txt", index=False, header=False)
    for _ in range(2):
        run(["build", "--data", str(small), "--out", str(folder / "model")])
    return folder


@pytest.mark.slow
@pytest.mark.processes
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_of_a_page(page, readers_folder, spark, cli, tmp_path, monkeypatch):
    shutil.copytree(readers_folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "submit.sh").symlink_to(ROOT / "submit.sh")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.StringIO("toy story\n"))
    if page.name == "README.md":  # its reader starts with nothing
        shutil.rmtree("model")
    port = str(free_port())
    with ExitStack() as servers:
        for language, text in snippets(page):
            print("running:", text, file=sys.__stdout__)
            if language == "python":
                # The JVM has kept the working directory that it started in.
                exec(text.replace('.save("', f'.save("{tmp_path}/'), {"spark": spark})
            elif not any(re.match(pattern, text) for pattern in NOT_RUN.values()):
                run_command(shlex.split(text.replace("8000", port), comments=True), cli, servers, port)


@pytest.mark.slow
@pytest.mark.servers
def test_the_shop_guide_ends_in_an_email_list_and_a_cart_add_on(real_data, spark, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("invoices").symlink_to(real_data / "online-retail")
    invoices = pd.concat(
        pd.read_csv(file, dtype={"StockCode": str}) for file in Path("invoices").glob("*.csv")
    )
    in_stock = set(invoices.StockCode[invoices.InvoiceDate > "2010-12-17"])
    Path("stock.txt").write_text("\n".join(in_stock))
    port, answers = str(free_port()), {}
    with postgres_server() as url, ExitStack() as servers:
        for _, text in snippets(SHOP_GUIDE):
            words = shlex.split(
                text.replace("8000", port).replace("postgresql://localhost/shop", url), comments=True
            )
            if words[0] == "psql":
                answers["mail"] = pd.read_csv(io.StringIO(succeed(*words, cwd=".")), dtype={"item_id": str})
            elif words[0] == "curl":
                answers["cart"] = json.loads(succeed(*words, "--fail", "--silent", "--noproxy", "*", cwd="."))
            elif words[0] != "pip":
                run_command(words, cli, servers, port)
    mail, cart = answers["mail"], answers["cart"]
    assert (mail.groupby("user_id").size() == 10).all()
    assert mail.user_id.nunique() == invoices.CustomerID[invoices.Quantity > 0].nunique()
    assert (
        set(mail.item_id) <= in_stock - {"POST", "DOT"}
        and mail.reason.str.match(r"you ordered this \d+ times").any()
    )
    for kind in ("TISSUES", "JUMBO BAG", "LUNCH BAG", "HAND WARMER", "HOT WATER BOTTLE"):
        assert mail.title.str.contains(kind).groupby(mail.user_id).sum().max() <= 4, kind
    assert len(cart) == 4 and {row["item_id"] for row in cart} <= in_stock
    assert "22423" in {row["because_id"] for row in cart}


def run_command(words, cli, servers, port):
    program, *arguments = words
    if arguments[0] == "serve":
        servers.close()
        servers.callback(kill_family, serve([*words, "--port", port]))
    elif program == "recsys-spark":  # in this process, to share one Spark
        cli(*arguments)
    elif program == "curl":
        assert succeed(*words, "--fail", "--silent", "--noproxy", "*", cwd=".")[0] in "[{#"
    elif program == "python":  # a benchmark takes many minutes
        assert "Usage" in succeed(sys.executable, *arguments, "--help", cwd=ROOT)
    elif "--" in arguments:  # the cluster that it names does not exist, so only its plan is made
        Path("nightly.toml").write_text("top-k = 5")
        assert arguments[arguments.index("--") + 1] in succeed(*words, "--dry-run", cwd=".")
    else:
        assert program == "./submit.sh", f"Run {words} here, or say in NOT_RUN why it cannot be."
        succeed(*words, cwd=".")


def serve(words):
    variables = clean_variables()
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    server = psutil.Popen(words, env=variables, stderr=subprocess.PIPE, text=True)
    assert any("Serving run" in line for line in server.stderr)
    return server
