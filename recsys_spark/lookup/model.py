"""`Model`: look-ups in one published run."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from functools import cache, cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from recsys_spark import hints
from recsys_spark.algorithms.variety import n_candidates
from recsys_spark.engine.owners import started_at
from recsys_spark.errors import ModelError, NotFoundError, SettingsError
from recsys_spark.lookup import charts
from recsys_spark.lookup.evidence import Evidence
from recsys_spark.lookup.features import stored_features
from recsys_spark.lookup.id_search import IdSearch
from recsys_spark.lookup.items import SHOWN_COLUMNS, ItemIndex, Row
from recsys_spark.lookup.neighbors import TABLE_BY, NeighborTable, stored_neighbor_tables
from recsys_spark.lookup.options import NO_OPTIONS, Filters, Id, ListOptions, SimilarOptions
from recsys_spark.lookup.search import TitleIndex, quick_hits
from recsys_spark.store.folders import Location
from recsys_spark.store.runs import StoredRun, required_run
from recsys_spark.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from recsys_spark.lookup.personal import PersonalList, PersonalLists

log = logging.getLogger(__name__)

MOST_OFFERED = 6  # items shown for a title that fits several
WINDOWS_KEPT = 8

Ratings = Mapping[Id, float | None] | Iterable[tuple[Any, ...]]  # by item id, or with the fields of `Rated`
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
        self._totals_since = lru_cache(WINDOWS_KEPT)(
            partial(charts.totals_since, run, n_items=len(self.index))
        )
        self._ids = IdSearch(self.index)
        self.evidence = Evidence(run, self.index, self.neighbor_tables)
        self.features = cache(partial(stored_features, run, self.index, self.neighbor_tables.get("ratings")))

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
        self._ids.merged("no such id", [])
        _ = self.index.positions, self.index.genres
        self.personal.warm()
        return self

    def map_tables(self) -> None:
        for table in self.neighbor_tables.values():
            table.arrays()
        self.features()

    def limited_to(self, ids: Collection[Id]) -> Model:
        """A view whose lists hold only these items. It shares what this one has loaded."""
        view = object.__new__(Model)
        vars(view).update(vars(self))
        view.index = self.index.changed(listable=self.index.listable & self.index.mask_of(ids))
        return view

    def age(self) -> float:
        """Seconds since the oldest table was computed. A rollback or a later job makes no model newer."""
        oldest = min(table.computed_in for table in self.run.manifest.tables.values())
        return (datetime.now(UTC) - started_at(oldest)).total_seconds()

    def similar(
        self,
        title: str | None = None,
        n: int = 10,
        *,
        id: Id | None = None,
        by: str | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """A title's or id's neighbors. `options`: genre, min_ratings, min_mean, exclude, only, diversity.

        `frame.attrs["item"]` is the item that the title was taken to mean.
        """
        if (title is None) == (id is None):
            raise SettingsError("Give either a title or an id.")
        item = self.item(id) if id is not None else self.resolve(str(title)).item
        frame = _frame(self.similar_rows(item["item_id"], n, by, SimilarOptions.parse(options)))
        frame.attrs["item"] = item
        if len(frame) < n:
            frame.attrs["note"] = note = self.why_short(item["item_id"], by, len(frame))
            log.log(logging.WARNING if options else logging.INFO, "%s", note)
        return frame

    def recommend(
        self, user_id: Id | None = None, ratings: Ratings | None = None, n: int = 10, **options: Any
    ) -> pd.DataFrame:
        """A list for a known user, for these ratings, or for both. `options`: those of `similar`, and seen.

        `frame.attrs["skipped"]` has the rated items that the model lacks.
        """
        answer = self.personal_list(user_id, ratings, n, ListOptions.parse(options))
        frame = _frame(answer.rows)
        frame.attrs["skipped"] = answer.skipped
        if answer.skipped:
            log.warning("Skipped, since the model lacks them: %r", answer.skipped)
        return frame

    def top(
        self, chart: Chart = "most-rated", n: int = 10, since: str | None = None, **filters: Any
    ) -> pd.DataFrame:
        return _frame(self.top_rows(chart, n, Filters.parse(filters), since))

    def item(self, item_id: Id) -> Row:
        return self.index.describe(self.index.position(item_id))

    def search(self, query: str, n: int = 10) -> list[Row]:
        """The items that an id, or a whole, half-typed or misspelt title may mean, the likeliest first."""
        positions = self._ids.merged(query, self._titles.search(query, _checked(n)))
        return [self.index.describe(position) for position in positions[:n]]

    def resolve(self, title: str) -> TitleMatch:
        """The one item that a person most likely means."""
        index, hits = self.index, None
        if "_titles" not in vars(self):
            hits = quick_hits(index.titles, index.years, index.counts, title, MOST_OFFERED)
        if hits is None and index.find(title.strip()) is None:
            hits = next(self._titles.hits(title, MOST_OFFERED), None)
        positions = self._ids.merged(title, hits.positions if hits else [])[:MOST_OFFERED]
        if not positions:
            raise NotFoundError(f"No title in the model is like {title!r}. Try fewer words, or an id.")
        item, *others = map(index.describe, positions)
        return TitleMatch(item, bool(hits and hits.exact and hits.positions[0] == positions[0]), others)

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
        self, item_id: Id, n: int = 10, by: str | None = None, options: SimilarOptions = NO_OPTIONS
    ) -> list[Row]:
        table = self.neighbor_table(by)
        neighbors = table.of(self.index.position(item_id))
        shown = np.flatnonzero(self.index.allowed(options, neighbors.position))
        shown = shown[: n_candidates(_checked(n), options.diversity)]
        if options.diversity:
            from recsys_spark.algorithms.lists import varied

            positions = neighbors.position[shown]
            chosen, _ = varied(positions, neighbors.score[shown], n, options.diversity, self.features())
            at = dict(zip(positions.tolist(), shown.tolist(), strict=True))
            shown = np.array([at[position] for position in chosen], int)
        columns = (column[shown].tolist() for column in neighbors)
        rows = []
        for rank, (position, score, support) in enumerate(zip(*columns, strict=True), 1):
            row = self.index.describe(position)
            row.update(rank=rank, score=score, support=support)
            if table.measure == "euclidean":
                row["distance"] = table.distance(score, support)
            rows.append(row)
        return rows

    def why_short(self, item_id: Id, by: str | None, n_shown: int) -> str:
        """Why `similar` gave fewer rows than were asked for. It holds none of the users' text."""
        table, position = self.neighbor_table(by), self.index.position(item_id)
        if n_shown < (n_stored := len(table.of(position).position)):
            return (
                f"Stored neighbors that pass the filters: {n_shown} of {n_stored}. For full lists, build "
                "with a larger --top-k, or give the job its own --min-ratings, --min-mean or --item-where."
            )
        if n_stored:
            return f"The model stores only {n_stored} for this item."
        cause = f"it has {counted(int(self.index.counts[position]), 'rating')}, and too few shared raters"
        if table.name == TABLE_BY["content"]:
            cause = "it shares no term with another item"
        return f"No neighbors for this item in {table.name}: {cause}."

    def recommend_rows(
        self,
        user_id: Id | None = None,
        ratings: Ratings | None = None,
        n: int = 10,
        options: ListOptions = NO_OPTIONS,
    ) -> list[Row]:
        return self.personal_list(user_id, ratings, n, options).rows

    def personal_list(
        self,
        user_id: Id | None,
        ratings: Ratings | None,
        n: int,
        options: ListOptions,
        algorithm: str | None = None,
    ) -> PersonalList:
        from recsys_spark.lookup.personal import Rated

        given = () if ratings is None else ratings.items() if isinstance(ratings, Mapping) else ratings
        rated, allowed = (Rated(*entry) for entry in given), self.index.allowed(options)
        return self.personal.list_for(user_id, rated, _checked(n), allowed, options, algorithm)

    def top_rows(
        self,
        chart: Chart = "most-rated",
        n: int = 10,
        filters: Filters = NO_OPTIONS,
        since: str | None = None,
    ) -> list[Row]:
        if chart not in ("most-rated", "best-rated"):
            raise SettingsError(f"The charts are most-rated and best-rated; there is no {chart!r}.")
        ranking = charts.most_rated if chart == "most-rated" else charts.best_rated
        return ranking(self.index_since(since), _checked(n), filters)

    def index_since(self, since: str | None) -> ItemIndex:
        """The items with their counts and means of that period. The first call for one reads `histories`."""
        if since is None:
            return self.index
        return self.index.changed(**self._totals_since(charts.window_start(self.run, str(since))))

    @cached_property
    def personal(self) -> PersonalLists:
        from recsys_spark.lookup.personal import PersonalLists

        return PersonalLists(self.run, self.index, self.features)

    @cached_property
    def _titles(self) -> TitleIndex:
        return TitleIndex(self.index.titles, self.index.years, self.index.counts)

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
