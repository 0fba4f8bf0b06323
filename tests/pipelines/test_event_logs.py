"""Event logs and real exports through the commands, on both exchanges."""

import json
from collections import defaultdict
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys_spark import Model
from recsys_spark.errors import DataError
from recsys_spark.inputs.ratings import open_ratings
from recsys_spark.matrix.pack import pack
from recsys_spark.settings.input import InputSettings
from tests.engine.in_process import InProcessExchange

EVENTS = """user_id,item_id,Event Type,timestamp
u1,A,view,10
u1,A,PURCHASE,20
u1,A,view,30
u1,B,view,40
u1,C,dislike,50
u2,A,purchase,60
u2,B,wave,70
u2,C,view,80
u2,C,Dislike,90
u3,A,view,95
u3,D,add_to_cart,99
u4,A,view,99
"""


@pytest.fixture
def job(cli, spark, each_exchange, tmp_path):
    def call(name, text, *options):
        if text:
            (tmp_path / "in.csv").write_text(text)
            options = "--data", tmp_path / "in.csv", *options
        call.printed = cli(name, "--out", tmp_path / "model", *options)
        return Model.open(tmp_path / "model") if name != "evaluate" else json.loads(call.printed)

    return call


def histories(model):
    rows = model.run.read("histories").to_pandas()
    return rows.assign(item=model.items["item_id"].take(rows.item_idx.to_numpy()).to_pylist()).set_index(
        ["user_id", "item"]
    )


def test_events_are_weighed_added_up_and_counted(job, cli):
    model = job("build", EVENTS)
    assert "view=1 (6 rows), dislike=-10 (2 rows), purchase=5 (2 rows), add_to_cart=3 (1 row)" in cli.stderr
    stored = histories(model)
    assert stored.loc["u1", "A"][["rating", "n_events", "first_timestamp", "timestamp"]].tolist() == [
        7,
        3,
        1e4,
        3e4,
    ]
    assert (stored.rating["u2", "B"], stored.rating["u2", "C"]) == (1, -9)
    assert [row["item_id"] for row in model.similar_rows("A")] == ["B", "D"]
    reasons = {row["item_id"]: row["reason"] for row in model.recommend_rows("u4")}
    assert (reasons["B"], reasons["C"]) == ("because you liked A", "popular")

    refitted = job("recommend-all", None, "--measure", "jaccard", "--algorithm", "item-knn")
    assert {row["item_id"] for row in refitted.recommend_rows("u4") if row["because_id"]} == {"B", "D"}
    reweighed = job("build", None, "--event-weights", "View=0.5,wink=2", "--duplicates", "max")
    assert "No row has: wink" in cli.stderr
    assert histories(reweighed).rating["u2"].to_dict() == {"A": 5, "B": 1, "C": 0.5}


@given(
    st.lists(st.tuples(*(st.integers(1, top) for top in (3, 3, 5, 4))), min_size=1, max_size=30),
    st.sampled_from(
        [("stars", None), ("plays", None), ("stars", "sum"), ("plays", "max"), ("plays", "latest")]
    ),
)
def test_duplicates_match_the_obvious_computation(tmp_path_factory, rows, case):
    (column, option), path = case, tmp_path_factory.mktemp("in") / "ratings.csv"
    path.write_text(f"user,item,{column},time\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    by_pair = defaultdict(list)
    for user, item, value, time in rows:
        by_pair[user, item].append((1000 * time, value))
    rules = {"latest": lambda own: max(own)[1], "sum": lambda own: sum(value for _, value in own)}
    rules["max"] = lambda own: max(value for _, value in own)
    rule = rules[option or ("sum" if column == "plays" else "latest")]
    with closing(InProcessExchange()) as exchange:
        packed = pack(exchange, open_ratings(None, InputSettings(data=str(path), duplicates=option)))
        (users,) = packed.collect("", lambda users: users)
    table = users.to_table()
    n_events = np.ones(len(table)) if users.n_events is None else users.n_events
    first = users.timestamp if users.first_timestamp is None else users.first_timestamp
    pairs = zip(table["user_id"].to_pylist(), table["item_id"].to_pylist(), strict=True)
    found = dict(zip(pairs, zip(users.rating, n_events, first, users.timestamp, strict=True), strict=True))
    assert found == {
        pair: (rule(own), len({time for time, _ in own}), min(own)[0], max(own)[0])
        for pair, own in by_pair.items()
    }


def two_camps(value):
    """Each user has six of one camp's ten items."""
    random = np.random.default_rng(0)
    return [
        f"{user},{'ab'[user % 2]}{item},{value(random)}\n"
        for user in range(80)
        for item in random.choice(10, 6, replace=False)
    ]


def test_zero_means_seen_and_not_rated(job, cli):
    rows = two_camps(lambda random: random.choice([0, 0, 0, 8, 10]))
    unrated = "98,b1,0\n98,b2,0\n99,c,0\n"
    model = job("build", "user,isbn,rating\n" + "".join(rows) + unrated)
    assert 'The rating scale is 1 to 10, and 0 is taken as "seen, not rated"' in cli.stderr
    assert {row["item_id"][0] for row in model.recommend_rows(98, n=8)} == {"b"}
    assert 8 <= model.item("b1")["mean_rating"] <= 10 and model.item("c")["mean_rating"] is None
    assert job("recommend-all", None, "--algorithm", "item-knn").personal.scale == model.personal.scale
    job("report", None, "--json", "--to", model.run.folder.locate("report.html"))
    assert 8 < json.loads(job.printed)["ratings"]["mean"] < 10


def test_one_day_for_all_scores_as_no_times_do(job):
    text = "user,item,date\n" + "".join(two_camps(lambda _: "2024-03-01"))
    options = "--json", "--algorithms", "item-knn,popular"
    dated, undated = (job("evaluate", text, *options, *more) for more in ([], ["--time-column", "none"]))
    assert dated["results"] == undated["results"]


def test_a_file_with_no_header_that_may_list_the_item_first_is_refused(job):
    text = "".join(f"B{(user + step) % 5},A{user},4\n" for user in range(60) for step in (0, 1))
    with pytest.raises(DataError, match="--user-column 2 --item-column 1; if not, --user-column 1"):
        job("neighbors", text)
    assert len(job("neighbors", text, "--user-column", 2, "--item-column", 1).items) == 5


def test_counts_under_the_name_of_marks_are_not_guessed(job):
    text = "user,item,rating\n" + "".join(two_camps(lambda random: int(random.pareto(0.7)) + 1))
    with pytest.raises(DataError, match="--rating-scale counts"):
        job("build", text)
    assert not job("build", text, "--rating-scale", "counts").personal.scale.explicit


def test_a_catalog_says_what_it_lacks_and_sets_bad_rows_aside(job, cli, tmp_path):
    (tmp_path / "items.csv").write_text("id,year,Label\n1,2001,Up\n2,2004,Go, Go\n")
    text = "user,item,price\n1,1,9\n1,2,9\n"
    with pytest.raises(DataError, match=r"items\.csv, line 3: .*\n.*Go, Go\n.*--max-bad-rows"):
        job("neighbors", text)
    model = job("neighbors", text, "--max-bad-rows", 5)
    assert model.run.read("rejected")["row"].to_pylist() == ["2,2004,Go, Go"]
    assert "no title column among id, year, Label. Choose with --title-column" in cli.stderr
    assert "Columns not used: price (--rating-column" in cli.stderr
