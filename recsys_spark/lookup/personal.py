"""Personal lists from a stored model, for a known user or for a visitor's ratings."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa

from recsys_spark import hints
from recsys_spark.algorithms.lists import REASON_TEXTS, load_compiled_scorer, make_lists
from recsys_spark.algorithms.recommender import Recommender
from recsys_spark.errors import ModelError, SettingsError
from recsys_spark.inputs.scale import RatingScale
from recsys_spark.lookup import recommenders
from recsys_spark.lookup.items import NO_FILTERS, Filters, Id, ItemIndex, Row, display_title
from recsys_spark.matrix.histories import Histories
from recsys_spark.registry import ALGORITHMS
from recsys_spark.store.manifest import HISTORIES
from recsys_spark.store.runs import StoredRun

LARGEST_COUNT = 1e30  # ratings are kept as float32


class PersonalLists:
    def __init__(self, run: StoredRun, index: ItemIndex) -> None:
        self._run, self._index = run, index
        self.algorithms = list(recommenders.stored_algorithms(run))  # the one in use is first
        self._opened: dict[str, Recommender] = {}

    @property
    def scale(self) -> RatingScale:
        return self._recommender(None).weighting.scale

    def warm(self) -> None:
        if self.algorithms:
            self.rows(user_id=0)
            threading.Thread(target=load_compiled_scorer).start()  # until it is done, plain Python answers

    def knows(self, user_id: Id) -> bool:
        return recommenders.read_history(self._run, user_id, self._user_type) is not None

    def rows(
        self,
        user_id: Id | None = None,
        ratings: Iterable[tuple[Id, float | None]] | None = None,
        n: int = 10,
        filters: Filters = NO_FILTERS,
        algorithm: str | None = None,
        in_order: bool = True,
    ) -> list[Row]:
        """A rating of None is a like, and `in_order` says that the last is the latest.

        Someone unknown, or with no ratings, gets the most rated items.
        """
        recommender = self._recommender(algorithm)
        if user_id is not None and ratings is not None:
            raise SettingsError("Give either a user or ratings, not both.")
        known = None if user_id is None else recommenders.read_history(self._run, user_id, self._user_type)
        history = self._visitor(ratings or (), in_order) if known is None else known
        allowed = self._index.listable & self._index.allowed(filters) if filters else self._index.listable
        lists = make_lists(recommender, history, min(n, len(allowed)), allowed, self._index.counts)

        rows: list[Row] = []
        columns = (lists.item_idx, lists.score, lists.reason, lists.because_idx)
        for position, score, reason, cause in zip(*(column.tolist() for column in columns), strict=True):
            because = self._index.describe(cause) if cause >= 0 else None
            text = REASON_TEXTS[reason] + (display_title(because) if because else "")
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

    def _visitor(self, ratings: Iterable[tuple[Id, float | None]], in_order: bool) -> Histories:
        latest = {
            self._index.position(item_id): (self._on_scale(rating), 1000 * second)
            for second, (item_id, rating) in enumerate(ratings)
        }
        positions = np.array(list(latest), np.int32)
        values, times = np.array(list(latest.values())).reshape(-1, 2).T
        return Histories.arrange(
            pa.nulls(1, self._user_type),
            np.array([0, len(values)]),
            positions,
            values,
            times.astype(np.int64) if in_order else None,
        )

    def _on_scale(self, rating: float | None) -> float:
        scale = self.scale
        if rating is None:
            return scale.high if scale.explicit else 1
        low, high = (min(scale.low, 0), scale.high) if scale.explicit else (-LARGEST_COUNT, LARGEST_COUNT)
        if not low <= rating <= high:
            least = scale.low if scale.explicit else low
            raise SettingsError(f"The rating {rating:g} is off this model's scale of {least:g} to {high:g}.")
        return rating
