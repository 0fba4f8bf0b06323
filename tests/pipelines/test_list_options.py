"""The list options on a synthetic shop, through the commands, the batch job, Python, Spark ML and HTTP."""

import json
import random
import shutil
from collections import Counter

import httpx
import pandas as pd
import pytest

from recsys_spark import Model, release
from recsys_spark.cli import run
from recsys_spark.errors import DataError, ModelError, SettingsError
from recsys_spark.ml import RecommenderModel
from tests.cluster.servers import wait_until
from tests.serving.server import serving

KINDS = ("tissues", "bag", "mug", "candle", "clock")
COLORS = ("red", "blue", "green", "pink", "ivory", "gold", "black", "teal", "grey", "lime", "plum", "rose")
TITLES = {f"{kind}-{color}": f"{color} {kind}" for kind in KINDS for color in COLORS}
IN_STOCK = sorted(TITLES)[::2]
START = pd.Timestamp("2024-01-01 09:00")


@pytest.fixture(scope="module")
def orders():
    """Each customer leans to one kind. In the last week many also buy a teal clock."""
    chance, rows = random.Random(0), []
    for customer in range(120):
        weights = [12 if item.startswith(KINDS[customer % 5]) else 1 for item in TITLES]
        for day in chance.sample(range(200), 3):
            rows += [(f"c{customer}", item, day) for item in chance.choices(list(TITLES), weights, k=3)]
    rows += [(f"c{customer}", "clock-teal", 197) for customer in range(15)]
    rows += [
        ("regular", "mug-red", day) for day in (10, 40, 70, 100, 130, 160, 160)
    ]  # two lines of one invoice
    rows += [("regular", "bag-blue", 10), ("narrow", "tissues-red", 5)]
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "time"])
    return frame.assign(time=START + pd.to_timedelta(frame.time, "D"))


@pytest.fixture(scope="module")
def built(spark, orders, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    orders.assign(title=orders.item_id.map(TITLES)).to_csv(folder / "orders.csv", index=False)
    (folder / "stock.txt").write_text("\n".join([*IN_STOCK, "brand-new"]))
    run(["build", "--data", str(folder / "orders.csv"), "--out", str(folder / "model")])
    return folder


@pytest.fixture
def ask(cli, built):
    return lambda *arguments: json.loads(cli(*arguments, "--json", "--model", built / "model"))


@pytest.fixture(scope="module")
def client(built):
    with serving(built / "model") as address, httpx.Client(base_url=address, trust_env=False) as client:
        yield client


def ids(rows):
    return [row["item_id"] for row in rows]


def most_of_a_kind(rows):
    return max(Counter(item.partition("-")[0] for item in ids(rows)).values())


def test_reorders_say_how_often(ask):
    rows = ask("recommend", "--user", "regular", "--seen", "only")
    assert [(row["item_id"], row["reason"]) for row in rows] == [
        ("mug-red", "you ordered this 6 times"),
        ("bag-blue", "you ordered this once"),
    ]
    mixed = ask("recommend", "--user", "regular", "--seen", "include")
    assert mixed[0] == rows[0] and len(mixed) == 10
    assert not set(ids(rows)) & set(ids(ask("recommend", "--user", "regular", "-n", 99)))


def test_diversity_leaves_few_of_a_kind(ask):
    for question in (["recommend", "--user", "narrow"], ["similar", "--id", "tissues-red"]):
        plain, varied = ask(*question), ask(*question, "--diversity", 0.5)
        assert most_of_a_kind(plain) > 6 and most_of_a_kind(varied) <= 4
        assert len(varied) == 10 and varied[0] == plain[0]


def test_only_gives_full_lists_and_a_short_one_says_so(ask, built, cli, client):
    for question in (["recommend", "--user", "c3"], ["similar", "--id", "mug-red"], ["top"]):
        expected = [item for item in ids(ask(*question, "-n", 99)) if item in IN_STOCK][:10]
        assert ids(ask(*question, "--only", built / "stock.txt")) == expected and len(expected) == 10
        assert "lacks 1 of its ids, such as 'brand-new'" in cli.stderr
    ask("similar", "--id", "mug-red", "--only", built / "stock.txt", "-n", 50)
    assert "Stored neighbors that pass the filters" in cli.stderr
    short = client.get("/api/items/mug-red/similar", params={"only": ["mug-blue", "mug-gold"]})
    assert len(short.json()) == 2 and "pass the filters: 2 of" in short.headers["X-Short-List"]


def test_every_interface_gives_the_same_lists(ask, built, cli, client, spark, tmp_path):
    options = {"seen": "include", "diversity": 0.5, "only": IN_STOCK}
    flags = ["--seen", "include", "--diversity", 0.5, "--only", built / "stock.txt"]
    cli("recommend-all", *flags, "--out", shutil.copytree(built / "model", tmp_path / "model"))
    batch = Model.open(tmp_path / "model").run.read("recommendations").to_pandas()
    estimator = RecommenderModel.load(str(built / "model"))
    some = spark.createDataFrame([("c1",), ("regular",), ("narrow",)], ["user_id"])
    for user, listed in estimator.recommendForUserSubset(some, 10, **options).collect():
        rows = ask("recommend", "--user", user, *flags)
        assert [entry.item_id for entry in listed] == ids(rows)
        assert client.get(f"/api/users/{user}/recommendations", params=options).json() == rows
        assert client.post("/api/recommendations", json={"user_id": user, **options}).json() == rows
        columns = ["item_id", "rank", "score", "reason"]
        expected = pd.DataFrame(rows)[columns].to_numpy().tolist()
        assert Model.open(built / "model").recommend(user, **options)[columns].to_numpy().tolist() == expected
        assert batch[batch.user_id == user][columns].to_numpy().tolist() == expected
    release(estimator)


@pytest.mark.parametrize(("since", "days"), [("7d", 7), ("2w", 14), ("2024-07-01", 18)])
def test_top_since_counts_the_last_days(ask, orders, since, days):
    lately = orders[orders.time >= orders.time.max().normalize() - pd.Timedelta(days=days - 1)]
    found = {row["item_id"]: row["rating_count"] for row in ask("top", "--since", since, "-n", 99)}
    assert found == lately.groupby("item_id").user_id.nunique().to_dict()


def test_search_finds_a_stock_code(built, ask):
    model = Model.open(built / "model")
    assert ids(model.search("MUG-RED"))[0] == ids(model.search("id:mug-red"))[0] == "mug-red"
    assert ids(model.search("red mug mug-red")) == ["mug-red"]
    assert ask("similar", "Mug-Red") == ask("similar", "--id", "mug-red")


def test_since_names_a_mistake(ask):
    with pytest.raises(SettingsError, match="12h, 7d or 4w"):
        ask("top", "--since", "last week")
    with pytest.raises(ModelError, match="needs the ratings' times"):
        Model.open("tests/store/model_v1").top(since="7d")


def test_an_unknown_visitor_gets_what_is_popular_lately(ask, orders):
    recent = ask("recommend", "--user", "nobody", "-n", 99)
    last = orders.groupby(["item_id", "user_id"]).time.max()
    ages = orders.time.max() - orders.groupby("user_id").time.max().sort_values(ascending=False)
    half_life = max(ages.iloc[orders.user_id.nunique() // 5], pd.Timedelta(days=7))
    expected = (0.5 ** ((orders.time.max() - last) / half_life)).groupby("item_id").sum()
    assert {row["item_id"]: row["score"] for row in recent} == pytest.approx(expected.to_dict(), abs=1e-4)
    assert recent[0]["item_id"] == "clock-teal"


def test_a_customer_and_a_cart_work_together(client):
    def post(**body):
        return client.post("/api/recommendations", json=body)

    cart = [{"item_id": "candle-gold"}, {"item_id": "brand-new"}]
    answer = post(user_id="regular", ratings=cart, n=99)
    assert answer.headers["X-Skipped-Items"] == "1"
    assert {"candle-gold", "mug-red"} <= {row["because_id"] for row in answer.json()}
    assert not {"candle-gold", "mug-red", "bag-blue"} & set(ids(answer.json()))
    assert "candle-gold" not in ids(post(user_id="regular", ratings=cart, seen="include", n=99).json())
    assert post(ratings=cart[1:]).json() == post(user_id="nobody").json()

    first, second = {"item_id": "mug-red"}, {"item_id": "bag-blue"}
    timed = [second | {"timestamp": "2024-05-02T10:00:00Z"}, first | {"timestamp": 1_700_000_000}]
    assert post(ratings=timed).json() == post(ratings=[first, second]).json()
    assert post(ratings=timed).json() != post(ratings=[second, first]).json()


def test_a_server_follows_the_stock_file(built, tmp_path):
    stock = tmp_path / "stock.csv"
    stock.write_text("StockCode;left\nmug-red;4\n")
    with serving(built / "model", only=str(stock)) as address:

        def listed():
            paths = "users/c1/recommendations?seen=include", "items/mug-gold/similar", "top", "top?since=52w"
            return [ids(httpx.get(f"{address}/api/{path}", trust_env=False).json()) for path in paths]

        assert listed() == [["mug-red"]] * 4
        stock.write_text("mug-blue\n")
        wait_until(lambda: listed() == [["mug-blue"]] * 4, "the new stock")
        stock.unlink()
        wait_until(lambda: httpx.get(f"{address}/healthz", trust_env=False).json()["stale"], "the warning")
        assert listed() == [["mug-blue"]] * 4


def test_evaluate_holds_out_reorders_and_adds_the_baseline(orders, built, cli, tmp_path):
    command = [
        "evaluate",
        "--seen",
        "include",
        "--algorithms",
        "popular",
        "--json",
        "--out",
        tmp_path / "none",
    ]
    found = json.loads(cli(*command, "--data", built / "orders.csv"))
    cutoff = orders.groupby(["user_id", "item_id"]).time.max().quantile(0.8, interpolation="lower")
    train, test = orders[orders.time <= cutoff], orders[orders.time > cutoff]
    bought = train.groupby("user_id").item_id.agg(set)
    assert bought.map(len).max() <= 10  # so the baseline lists all of them
    hits = [len(set(items) & bought.get(user, set())) for user, items in test.groupby("user_id").item_id]
    (baseline,) = (row for row in found["results"] if row["algorithm"] == "buy-again")
    assert found["split"] == "time" and baseline["precision"] == pytest.approx(sum(hits) / len(hits) / 10)
    with pytest.raises(SettingsError, match="--split time"):
        cli(*command, "--data", built / "orders.csv", "--split", "random")


def test_item_where_reads_todays_catalog_and_stays(built, cli, tmp_path, each_exchange):
    def write_stock(in_stock):
        rows = [f"{item};{'2,5' if item in in_stock else '0'}" for item in list(TITLES)[1:]]
        (tmp_path / "products.csv").write_text("\n".join(["item_id;Stock", *rows]))

    def listed(table, column):
        return set(Model.open(tmp_path / "model").run.read(table)[column].to_pylist())

    out, files = (
        ["--out", tmp_path / "model"],
        ["--data", built / "orders.csv", "--items", tmp_path / "products.csv"],
    )
    write_stock(IN_STOCK)
    cli("build", *files, *out, "--item-where", "stock > 0 AND rating_count > 1")
    assert "--seen include" in cli.stderr
    allowed = set(IN_STOCK) - {"tissues-red"}  # which the catalog lacks
    assert listed("neighbors", "neighbor_id") == allowed and listed("neighbors", "item_id") == set(TITLES)
    write_stock(IN_STOCK[:12])
    cli("recommend-all", *out, "--item-where", "stock > 0")
    assert listed("recommendations", "item_id") == set(IN_STOCK[:12])
    assert set(Model.open(tmp_path / "model").recommend("nobody", n=99).item_id) == set(IN_STOCK[:12])
    with pytest.raises(DataError, match=r"--item-where 'price > 0' does not fit the columns item_id, Stock"):
        cli("recommend-all", *out, "--item-where", "price > 0")
