"""Personal lists from a stored model: for a known user, for a visitor's ratings, or for both."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recsys_spark import hints
from recsys_spark.algorithms.lists import ListRules, RankedLists, load_compiled_scorer, make_lists
from recsys_spark.algorithms.reasons import REASON_TEXTS, Reason, seen_text
from recsys_spark.algorithms.recommender import Recommender
from recsys_spark.algorithms.trends import Trends
from recsys_spark.algorithms.variety import NO_FEATURES, Features
from recsys_spark.errors import ModelError, SettingsError
from recsys_spark.inputs.scale import RatingScale
from recsys_spark.lookup import recommenders
from recsys_spark.lookup.items import ItemIndex, Row, display_title
from recsys_spark.lookup.options import NO_OPTIONS, Id, ListOptions
from recsys_spark.matrix.histories import Histories
from recsys_spark.registry import ALGORITHMS
from recsys_spark.store.manifest import HISTORIES
from recsys_spark.store.runs import StoredRun

LARGEST_COUNT = 1e30  # ratings are kept as float32


class Rated(NamedTuple):
    item_id: Id
    rating: float | None = None  # None is a like with no mark
    timestamp: float | None = None  # epoch seconds. Those with none are the newest, in the order given


class PersonalList(NamedTuple):
    rows: list[Row]
    skipped: list[Id]  # rated items that the model lacks
    is_known: bool  # whether the model has ratings by the user

    @property
    def is_fallback(self) -> bool:
        return bool(self.rows) and all(row["reason"] == REASON_TEXTS[Reason.POPULAR] for row in self.rows)


class PersonalLists:
    def __init__(self, run: StoredRun, index: ItemIndex, features: Callable[[], Features]) -> None:
        self._run, self._index, self._features = run, index, features
        self.algorithms = list(recommenders.stored_algorithms(run))  # the one in use is first
        self._opened: dict[str, Recommender] = {}

    @cached_property
    def trends(self) -> Trends:
        return recommenders.open_trends(self._run, self._index.counts)

    @property
    def scale(self) -> RatingScale:
        return self._recommender(None).weighting.scale

    def warm(self) -> None:
        if self.algorithms:
            self.list_for(0, (), 1, self._index.listable)
        threading.Thread(target=load_compiled_scorer).start()  # until it is done, plain Python answers

    def list_for(
        self,
        user_id: Id | None,
        ratings: Iterable[Rated],
        n: int,
        allowed: np.ndarray,
        options: ListOptions = NO_OPTIONS,
        algorithm: str | None = None,
    ) -> PersonalList:
        """With a user, the ratings are that user's newest, such as a cart, and are never listed."""
        recommender, found = self._recommender(algorithm), [(self._index.find(r.item_id), r) for r in ratings]
        history = self._visitor([(position, rated) for position, rated in found if position is not None])
        known = None
        if user_id is not None:
            allowed = allowed.copy()
            allowed[history.item_idx] = False
            known = recommenders.read_history(self._run, user_id, self._user_type)
        if known is not None:
            history = known.followed_by(history) if len(history.item_idx) else known
        features = self._features() if options.diversity else NO_FEATURES
        rules = ListRules(allowed, self.trends, options.seen, options.diversity, features)
        rows = self._rows(make_lists(recommender, history, n, rules), recommender.weighting.scale)
        skipped = [rated.item_id for position, rated in found if position is None]
        return PersonalList(rows, skipped, known is not None)

    def _rows(self, lists: RankedLists, scale: RatingScale) -> list[Row]:
        rows: list[Row] = []
        columns = (lists.item_idx, lists.score, lists.reason, lists.because_idx, lists.amount)
        for position, score, reason, cause, amount in zip(*(c.tolist() for c in columns), strict=True):
            because = self._index.describe(cause) if cause >= 0 else None
            text = REASON_TEXTS[reason] + (display_title(because) if because else "")
            if reason == Reason.SEEN:
                text = seen_text(amount, scale, self.trends.are_orders)
            row = self._index.describe(position)
            row.update(
                rank=len(rows) + 1, score=score, reason=text, because_id=because and because["item_id"]
            )
            rows.append(row)
        return rows

    def _recommender(self, algorithm: str | None) -> Recommender:
        out = self._run.folder.uri
        if not self.algorithms:
            raise ModelError(
                f"This model has no personal recommender. `{hints.command('recommend-all', out=out)}` "
                "adds one to a model that was made from ratings."
            )
        algorithm = algorithm or self.algorithms[0]
        if algorithm not in self.algorithms:
            adding = hints.command("recommend-all", "--algorithm", algorithm, out=out)
            remedy = (
                f"`{adding}` adds it"
                if algorithm in ALGORITHMS
                else f"The algorithms are {', '.join(ALGORITHMS)}"
            )
            raise ModelError(f"This model has {', '.join(self.algorithms)}, and no {algorithm}. {remedy}.")
        if algorithm not in self._opened:
            self._opened[algorithm] = recommenders.open_recommender(self._run, algorithm)
        return self._opened[algorithm]

    @cached_property
    def _user_type(self) -> pa.DataType:
        return self._run.schema(HISTORIES).field("user_id").type

    def _visitor(self, ratings: list[tuple[int, Rated]]) -> Histories:
        """Of an item's ratings, the latest counts."""
        last = max((rated.timestamp for _, rated in ratings if rated.timestamp is not None), default=0)
        timed = [
            (last + second if rated.timestamp is None else rated.timestamp, position, rated.rating)
            for second, (position, rated) in enumerate(ratings, 1)
        ]
        latest = {
            position: (self._on_scale(rating), 1000 * time)
            for time, position, rating in sorted(timed, key=lambda entry: entry[0])
        }
        positions = np.array(list(latest), np.int32)
        values, times = np.array(list(latest.values())).reshape(-1, 2).T
        counts = np.bincount(np.array([position for position, _ in ratings], int))[positions].astype(np.int32)
        user, indptr = pa.nulls(1, self._user_type), np.array([0, len(values)])
        return Histories.arrange(user, indptr, positions, values, times.astype(np.int64), counts)

    def _on_scale(self, rating: float | None) -> float:
        scale = self.scale
        if rating is None:
            return scale.high if scale.explicit else 1
        low, high = (min(scale.low, 0), scale.high) if scale.explicit else (-LARGEST_COUNT, LARGEST_COUNT)
        if not low <= rating <= high:
            least = scale.low if scale.explicit else low
            raise SettingsError(f"The rating {rating:g} is off this model's scale of {least:g} to {high:g}.")
        return rating
