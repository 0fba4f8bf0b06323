"""A small synthetic shop whose ratings change from day to day, and checks on the models built from it."""

import random
from pathlib import Path

import pandas as pd

from recsys_spark import Model
from recsys_spark.cli import run
from recsys_spark.store.manifest import LISTED_ITEMS
from recsys_spark.store.runs import current_run

ITEMS = [f"i{number:02}" for number in range(16)]


class Shop:
    def __init__(self, folder):
        self.folder, self.out = Path(folder), Path(folder, "model")
        self.data = self.folder / "data" / "ratings.csv"
        self.data.parent.mkdir()
        catalog = {"item_id": ITEMS, "title": [f"Thing {item}" for item in ITEMS], "genres": ["A", "B"] * 8}
        pd.DataFrame(catalog).to_csv(self.data.with_name("items.csv"), index=False)
        self.days = []
        self.next_day()

    def next_day(self):
        """Other ratings by other users, so that any table tells which day it was made from."""
        day = len(self.days)
        chance = random.Random(day)
        rows = [
            (f"day{day}-user{user}", item, chance.choice([3.3, 4, 5]), 10**9 + chance.randrange(40) * 86_400)
            for user in range(30 + day)
            for item in chance.sample(ITEMS, 5)
        ]
        self.days.append(pd.DataFrame(rows, columns=["user_id", "item_id", "rating", "timestamp"]))
        self.days[-1].to_csv(self.data, index=False)

    def ids_file(self, name, *ids):
        (self.folder / name).write_text("\n".join(ids))
        return self.folder / name

    def job(self, name, *options):
        run([name, "--out", str(self.out), *map(str, options)])

    def build(self, *options):
        self.job("build", "--data", self.data, *options)

    @property
    def model(self):
        return current_run(self.out)

    def table(self, name):
        return self.model.read(name).to_pandas()

    def listed(self):
        """Every item that any table or look-up lists."""
        model = Model.open(self.out)
        found = {
            row["item_id"]
            for by in model.neighbor_tables
            for i in ITEMS
            for row in model.similar_rows(i, 99, by)
        }
        if model.personal.algorithms:
            found |= {
                row["item_id"] for item in ITEMS[-2:] for row in model.recommend_rows(None, {item: 5}, 99)
            }
        for name in filter(model.run.has, LISTED_ITEMS):
            found |= set(self.table(name)[LISTED_ITEMS[name]])
        return found

    def day_of_model(self):
        """Which day's ratings the model holds, after checking that every table comes from those."""
        counts = self.table("items").set_index("item_id").rating_count
        day = (counts.sum() - len(self.days[0])) // 5
        ratings, model = self.days[day], self.model
        assert counts.to_dict() == ratings.item_id.value_counts().reindex(ITEMS, fill_value=0).to_dict()
        if model.has("neighbors"):
            rated = pd.crosstab(ratings.user_id, ratings.item_id)
            shared, pairs = (rated.T @ rated).stack(), self.table("neighbors")
            assert pairs.support.tolist() == [
                shared[pair] for pair in zip(pairs.item_id, pairs.neighbor_id, strict=True)
            ]
        for name in filter(model.has, ("histories", "recommendations", "user_neighbors")):
            assert set(self.table(name).user_id) <= set(ratings.user_id)
        if model.has("recommendations"):
            assert self.table("recommendations").merge(ratings, on=["user_id", "item_id"]).empty
        for name in filter(model.has, LISTED_ITEMS):
            table = self.table(name)
            assert (table.groupby(table.columns[0]).cumcount() + 1).tolist() == table["rank"].tolist()
        return day
