"""`Model`: look-ups in one published run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pyarrow as pa

from recsys_spark import hints
from recsys_spark.errors import ModelError, NotFoundError, SettingsError
from recsys_spark.lookup import charts
from recsys_spark.lookup.items import NO_FILTERS, SHOWN_COLUMNS, Filters, Id, ItemIndex, Row
from recsys_spark.lookup.neighbors import TABLE_BY, NeighborTable, stored_neighbor_tables
from recsys_spark.lookup.search import TitleIndex, quick_hits
from recsys_spark.store.folders import Location
from recsys_spark.store.runs import StoredRun, required_run

if TYPE_CHECKING:
    import pandas as pd

    from recsys_spark.lookup.personal import PersonalLists

MOST_OFFERED = 6  # items shown for a title that fits several

Ratings = Mapping[Id, float | None] | Iterable[tuple[Id, float | None]]  # None is a like with no mark
Chart = Literal["most-rated", "best-rated"]


class TitleMatch(NamedTuple):
    """What a typed title was taken to mean."""

    item: Row
    exact: bool  # False if the title was partial or misspelt
    others: list[Row]  # items that fit as well, such as a second film of the same name


class Model:
    """One run of a model folder. It never changes: open the folder again to follow a newer run.

    `similar`, `recommend` and `top` give pandas frames. Their `_rows` variants give dicts for JSON.
    """

    def __init__(self, run: StoredRun) -> None:
        run.check()
        self.run = run
        self.simulated = run.manifest.simulated
        self.items: pa.Table = run.read("items")
        self.index = ItemIndex(self.items)
        stored = stored_neighbor_tables(run)
        self.neighbor_tables = {by: NeighborTable(run, name, self.index) for by, name in stored.items()}

    def __reduce__(self) -> tuple[type[Model], tuple[StoredRun]]:
        """A pickle names the folder and the run, and holds none of their data."""
        return Model, (StoredRun(self.run.folder, self.run.manifest),)

    @classmethod
    def open(cls, uri: Location = "model") -> Model:
        return cls(required_run(uri))

    def warm(self) -> Model:
        """Load everything, as a server does. Later look-ups do not need the model folder."""
        self.map_tables()
        return self.warm_indexes()

    def warm_indexes(self) -> Model:
        """The fast part of `warm`. Until `map_tables` has run, a list is read from its Parquet file."""
        for table in self.neighbor_tables.values():
            table.of(0)  # opens its files, which then outlive a pruning of the run
        self._titles.warm()
        _ = self.index.positions, self.index.genres
        self.personal.warm()
        return self

    def map_tables(self) -> None:
        for table in self.neighbor_tables.values():
            table.arrays()

    def similar(
        self,
        title: str | None = None,
        n: int = 10,
        *,
        id: Id | None = None,
        by: str | None = None,
        **filters: Any,
    ) -> pd.DataFrame:
        """The neighbors of a title or an id. `filters`: genre, min_ratings, min_mean, exclude.

        `frame.attrs["item"]` is the item that the title was taken to mean.
        """
        if (title is None) == (id is None):
            raise SettingsError("Give either a title or an id.")
        item = self.item(id) if id is not None else self.resolve(str(title)).item
        frame = _frame(self.similar_rows(item["item_id"], n, by, Filters(**filters)))
        frame.attrs["item"] = item
        return frame

    def recommend(
        self,
        user_id: Id | None = None,
        ratings: Ratings | None = None,
        n: int = 10,
        **filters: Any,
    ) -> pd.DataFrame:
        """A list for a known user, or for someone with these ratings by item id."""
        return _frame(self.recommend_rows(user_id, ratings, n, Filters(**filters)))

    def top(self, chart: Chart = "most-rated", n: int = 10, **filters: Any) -> pd.DataFrame:
        return _frame(self.top_rows(chart, n, Filters(**filters)))

    def item(self, item_id: Id) -> Row:
        return self.index.describe(self.index.position(item_id))

    def search(self, query: str, n: int = 10) -> list[Row]:
        """The items that a whole, half-typed or misspelt title may mean, the likeliest first."""
        return [self.index.describe(position) for position in self._titles.search(query, _checked(n))]

    def resolve(self, title: str) -> TitleMatch:
        """The one item that a person most likely means."""
        indexed = "_titles" in vars(self)
        hits = None if indexed else quick_hits(self.index.titles, self.index.years, title, MOST_OFFERED)
        hits = hits or next(self._titles.hits(title, MOST_OFFERED), None)
        if hits is None:
            hint = (
                "Try fewer words, or an id."
                if self.index.find(title) is None
                else "It is an id: give it as one."
            )
            raise NotFoundError(f"No title in the model is like {title!r}. {hint}")
        item, *others = map(self.index.describe, hits.positions)
        return TitleMatch(item, hits.exact, others)

    def match(self, title: str | None, year: int | None = None, imdb_id: str | None = None) -> Id | None:
        """The id of the item with this IMDb id, or else exactly this title and a year within one."""
        position = self._by_imdb_id.get(_imdb_number(imdb_id)) if imdb_id else None
        if position is None and title:
            position = self._titles.match(title, year)
        return None if position is None else self.index.ids[position].as_py()

    def neighbor_table(self, by: str | None = None) -> NeighborTable:
        if by is not None and by not in TABLE_BY:
            raise SettingsError(f"Neighbors are by {', '.join(TABLE_BY)}; not by {by!r}.")
        for stored, table in self.neighbor_tables.items():
            if by in (None, stored):
                return table
        have = f", only by {' and '.join(self.neighbor_tables)}" if self.neighbor_tables else ""
        raise ModelError(
            f"The model has no neighbors{f' by {by}' if by else ''}{have}. "
            f"`{hints.command('build', out=self.run.folder.uri)}` makes them"
            f"{' from ratings and a catalog' if by in ('content', 'hybrid') else ''}."
        )

    def similar_rows(
        self, item_id: Id, n: int = 10, by: str | None = None, filters: Filters = NO_FILTERS
    ) -> list[Row]:
        table = self.neighbor_table(by)
        neighbors = table.of(self.index.position(item_id))
        shown = self.index.allowed(filters, neighbors.position) if filters else slice(None)
        columns = (column[shown][: _checked(n)].tolist() for column in neighbors)
        rows = []
        for rank, (position, score, support) in enumerate(zip(*columns, strict=True), 1):
            row = self.index.describe(position)
            row.update(rank=rank, score=score, support=support)
            if table.measure == "euclidean":
                row["distance"] = table.distance(score, support)
            rows.append(row)
        return rows

    def recommend_rows(
        self,
        user_id: Id | None = None,
        ratings: Ratings | None = None,
        n: int = 10,
        filters: Filters = NO_FILTERS,
    ) -> list[Row]:
        pairs = (
            None if ratings is None else list(ratings.items() if isinstance(ratings, Mapping) else ratings)
        )
        return self.personal.rows(user_id, pairs, _checked(n), filters)

    def top_rows(self, chart: Chart = "most-rated", n: int = 10, filters: Filters = NO_FILTERS) -> list[Row]:
        if chart not in ("most-rated", "best-rated"):
            raise SettingsError(f"The charts are most-rated and best-rated; there is no {chart!r}.")
        ranking = charts.most_rated if chart == "most-rated" else charts.best_rated
        return ranking(self.index, _checked(n), filters)

    @cached_property
    def personal(self) -> PersonalLists:
        from recsys_spark.lookup.personal import PersonalLists

        return PersonalLists(self.run, self.index)

    @cached_property
    def _titles(self) -> TitleIndex:
        return TitleIndex(self.index.titles, self.index.years)

    @cached_property
    def _by_imdb_id(self) -> dict[str, int]:
        known = [
            (_imdb_number(code), position)
            for position, code in enumerate(self.index.values("imdb_id"))
            if code
        ]
        return dict(reversed(known))  # of two items with one id, the more rated


def _imdb_number(imdb_id: str) -> str:
    """IMDb writes tt0133093, MovieLens 0133093, and a spreadsheet 133093."""
    return imdb_id.strip().removeprefix("tt").lstrip("0")


def _checked(n: int) -> int:
    if n < 1:
        raise SettingsError(f"n must be at least 1, not {n}.")
    return n


def _frame(rows: list[Row]) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(rows, columns=None if rows else [*SHOWN_COLUMNS, "rank", "score"])
    return frame.astype({"year": "Int32"})
