import json
from collections import Counter
from functools import reduce
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from recsys_spark.errors import ModelError, SettingsError
from recsys_spark.matrix.slices import NO_TIME, UserSlice
from recsys_spark.report.counts import MS_PER_DAY, RatingCounts
from recsys_spark.store.runs import current_run

SCRIPT = "<script>alert(1)</script> & $x^2$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.references, self.text = Counter(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.references += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(spark, cli, tmp_path):
    def make(*options):
        to = tmp_path / "report.html"
        figures = json.loads(cli("report", "--json", "--to", to, "--out", tmp_path / "model", *options))
        return figures, Page(to)

    return make


def test_the_figures_of_movielens_2016(report, real_data):
    folder = real_data / "ml-latest-small-2016"
    figures, page = report("--data", folder, "--min-ratings", 100)

    assert (figures["n_ratings"], figures["n_users"], figures["n_items"]) == (100_004, 671, 9_066)
    assert 100 * figures["sparsity"] == pytest.approx(98.356086, abs=1e-6)
    del figures["ratings_per_user"]["histogram"]
    assert figures["ratings_per_user"] == pytest.approx(
        {"mean": 149.037258, "std": 231.226948, "min": 20, "q1": 37, "median": 71, "q3": 161, "max": 2391},
        abs=1e-6,
    )
    most_rated = [(item["item_id"], item["rating_count"]) for item in figures["most_rated"][:5]]
    assert most_rated == [(356, 341), (296, 324), (318, 311), (593, 304), (260, 291)]

    ratings = pd.read_csv(folder / "ratings.csv")
    by_value = ratings.rating.value_counts().sort_index()
    assert figures["ratings"]["histogram"] == {"values": by_value.index.tolist(), "counts": by_value.tolist()}
    by_year = pd.to_datetime(ratings.timestamp, unit="s").dt.year.value_counts().sort_index()
    assert figures["over_time"]["counts"] == by_year.tolist()
    items = ratings.groupby("movieId").rating.agg(["count", "mean"])
    best = items[items["count"] >= 100].nlargest(10, "mean")
    assert [item["item_id"] for item in figures["best_rated"]] == best.index.tolist()
    work = ratings.userId.value_counts() ** 2
    assert figures["heaviest_users"][0]["work_share"] == pytest.approx(work.max() / work.sum())

    assert all(shown in page.text for shown in ("100,004", "98.36%", "Forrest Gump"))
    assert "simulated" not in page.text
    assert page.tags["svg"] == 6
    assert all(reference.startswith(("#", "data:")) for reference in page.references)


def test_events_with_no_ratings_or_times_say_what_was_dropped_and_keep_titles_as_text(report, tmp_path):
    rows = [(SCRIPT, "a", SCRIPT), (SCRIPT, "a", SCRIPT), (SCRIPT, "b", "Mug"), (None, "b", "Mug")]
    pd.DataFrame(rows, columns=["user_id", "item_id", "title"]).to_csv(tmp_path / "events.csv", index=False)
    figures, page = report("--data", tmp_path / "events.csv", "--where", "title <> '<script>'")

    assert (figures["n_ratings"], figures["n_users"], figures["ratings_per_user"]["std"]) == (2, 1, None)
    assert figures["ratings"] is figures["best_rated"] is figures["over_time"] is figures["model"] is None
    assert sorted(figures["dropped"].values()) == [1, 1]
    assert all(reason in page.text for reason in figures["dropped"])
    assert page.text.count(SCRIPT) == 2  # the item and the user
    assert "title <> '<script>'" in page.text
    assert not page.tags["script"]


def test_ratings_on_a_fine_scale_are_binned(report, tmp_path):
    plays = np.random.default_rng(0).lognormal(3, 2, 400)
    frame = pd.DataFrame({"user_id": np.arange(400) // 20, "item_id": np.arange(400) % 20, "rating": plays})
    frame.to_parquet(tmp_path / "plays.parquet")
    figures, page = report("--data", tmp_path / "plays.parquet", "--min-ratings", 21)

    histogram = figures["ratings"]["histogram"]
    assert histogram["counts"] == np.histogram(plays, histogram["edges"])[0].tolist()
    assert sum(histogram["counts"]) == 400
    assert figures["ratings"]["mean"] == pytest.approx(plays.mean())
    assert "No item has that many" in page.text


def test_a_model_of_the_same_ratings_is_described_and_one_of_others_is_not(report, cli, tmp_path):
    cli("neighbors", "--out", tmp_path / "model")
    quick = ["--algorithms", "popular,item-knn", "--max-users", 200]
    evaluated = json.loads(cli("evaluate", "--out", tmp_path / "model", "--json", *quick))
    figures, page = report()

    run = current_run(tmp_path / "model")
    table, n_items = run.read("neighbors").to_pandas(), len(run.read("items"))
    assert figures["model"]["coverage"]["ratings"] == pytest.approx(
        {
            "with_list": table.item_id.nunique() / n_items,
            "in_a_list": table.neighbor_id.nunique() / n_items,
            "mean_length": table.groupby("item_id").size().mean(),
        }
    )
    assert figures["model"]["samples"][-1]["neighbors"][0]["title"] in page.text
    assert figures["model"]["evaluation"]["results"] == evaluated["results"]
    assert "nDCG@10" in page.text
    assert "the ratings are simulated" in page.text

    (tmp_path / "other.csv").write_text("user_id,item_id,rating\n1,1,4\n2,1,4\n")
    figures, page = report("--data", tmp_path / "other.csv")
    assert figures["model"] is None
    assert "built from another input" in cli.stderr


def test_the_report_cannot_replace_the_ratings_and_a_bad_folder_is_named(spark, cli, tmp_path):
    ratings = tmp_path / "ratings.csv"
    ratings.write_text("user_id,item_id\n1,1\n")
    with pytest.raises(SettingsError, match=r"end in \.html"):
        cli("report", "--data", ratings, "--to", ratings)
    with pytest.raises(ModelError, match="Cannot write"):
        cli("report", "--data", ratings, "--to", ratings / "report.html", "--out", tmp_path / "model")


@pytest.mark.parametrize("n_values", [5, 60])
def test_slices_add_up_to_the_whole(n_values):
    ratings = np.arange(60.0) % n_values
    times = np.where(ratings == 0, NO_TIME, np.arange(60) // 30 * MS_PER_DAY)

    def count_ratings(start, stop):
        ids, part = pa.array(range((stop - start) // 2)), slice(start, stop)
        indptr, item_idx = 2 * np.arange(len(ids) + 1), np.tile([0, 1], len(ids))
        return RatingCounts.of(
            UserSlice(ids, pa.array(["a", "b"]), indptr, item_idx, ratings[part], times[part])
        )

    whole = count_ratings(0, 60)
    assert (
        reduce(RatingCounts.__add__, [count_ratings(0, 20), count_ratings(20, 56), count_ratings(56, 60)])
        == whole
    )
    assert whole.ratings_by_day.total() == np.count_nonzero(ratings)
    assert (whole.ratings_by_value is None) == (n_values == 60)
