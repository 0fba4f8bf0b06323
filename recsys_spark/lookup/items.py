"""A model's items in memory: from an id to its row, and which rows a request allows."""

import math
from collections.abc import Collection
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.arrays import to_numpy
from recsys_spark.errors import NotFoundError, SettingsError
from recsys_spark.lookup.options import Filters, Id
from recsys_spark.lookup.titles import split_year
from recsys_spark.wording import counted

Row = dict[str, Any]

SHOWN_COLUMNS = ("item_id", "title", "year", "genres", "rating_count", "mean_rating", "imdb_id")


def as_stored(given: Id, kind: pa.DataType) -> Id | None:
    """An id as a column of type `kind` holds it, or None if it cannot: commands and URLs give only text."""
    if not pa.types.is_integer(kind):
        return str(given)
    with suppress(ValueError):
        number = int(str(given).removesuffix(".0"))
        if -(2**63) <= number < 2**63 and str(number) == str(given).removesuffix(".0"):
            return number
    return None


class ItemIndex:
    """Positions are rows of the `items` table: the most rated item first."""

    def __init__(self, table: pa.Table) -> None:
        self._columns = {name: table[name].combine_chunks() for name in table.column_names}
        self.ids: pa.Array = self._columns["item_id"]
        self.counts = self._numbers("rating_count", missing=0)
        self.means = self._numbers("mean_rating", missing=np.nan)
        self.years = self._numbers("year", missing=0)
        self.listable = self._numbers("listable", missing=True).astype(bool)
        self.has_marks = bool((self.means[~np.isnan(self.means)] != 1).any())  # else each pair counts 1
        totals = ("rating_count", "mean_rating")
        self._shown = [(name, None if name in totals else self._columns.get(name)) for name in SHOWN_COLUMNS]

    def __len__(self) -> int:
        return len(self.ids)

    def changed(self, **arrays: np.ndarray) -> Self:
        """A copy with other `counts`, `means` or `listable`."""
        other = copy(self)
        vars(other).update(arrays)
        return other

    def _numbers(self, name: str, missing: float) -> np.ndarray:
        column = self._columns.get(name)
        if column is None or column.null_count == len(column):
            return np.full(len(self), missing)
        return to_numpy(column, missing)

    def values(self, name: str) -> list[Any]:
        return self._columns[name].to_pylist() if name in self._columns else [None] * len(self)

    @cached_property
    def titles(self) -> list[str]:
        return [title or "" for title in self.values("title")]

    @cached_property
    def positions(self) -> dict[Id, int]:
        return {item_id: position for position, item_id in enumerate(self.values("item_id"))}

    def find(self, item_id: Id) -> int | None:
        stored = as_stored(item_id, self.ids.type)
        return None if stored is None else self.positions.get(stored)

    def position(self, item_id: Id) -> int:
        position = self.find(item_id)
        if position is None:
            raise NotFoundError(f"The model has no item with the id {item_id!r}. Look it up by its title.")
        return position

    def describe(self, position: int) -> Row:
        """The item as a new dict that is ready for JSON."""
        row = {name: None if column is None else column[position].as_py() for name, column in self._shown}
        row["genres"] = row["genres"] or []
        row["rating_count"], mean = int(self.counts[position]), float(self.means[position])
        row["mean_rating"] = None if math.isnan(mean) else mean
        return row

    @cached_property
    def genres(self) -> dict[str, np.ndarray]:
        """The positions of each genre's items, by name in alphabetical order."""
        column = self._columns.get("genres")
        if column is None or not len(flat := column.flatten()):
            return {}
        encoded = flat.dictionary_encode(null_encoding="encode")
        codes = to_numpy(encoded.indices)
        owners = to_numpy(pc.list_parent_indices(column))[np.argsort(codes, kind="stable")]
        groups = zip(
            encoded.dictionary.to_pylist(), np.split(owners, np.bincount(codes).cumsum()), strict=False
        )
        return dict(sorted((group for group in groups if group[0]), key=lambda group: group[0]))

    def allowed(self, filters: Filters, positions: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A new mask: which of `positions` (by default all items) are listable and pass `filters`."""
        passes = self.listable[positions] & (self.counts[positions] >= (filters.min_ratings or 0))
        if filters.min_mean is not None:
            passes &= self.means[positions] >= filters.min_mean
        if filters.genre:
            passes &= self._mask(self._of_genre(filters.genre))[positions]
        if filters.exclude:
            passes &= ~self.mask_of(filters.exclude)[positions]
        if filters.only is not None:
            passes &= self.mask_of(filters.only)[positions]
        return passes

    def mask_of(self, ids: Collection[Id]) -> np.ndarray:
        """Ids that the model lacks are passed over."""
        return self._mask(np.array([at for at in map(self.find, ids) if at is not None], int))

    def coverage_of(self, only: Collection[Id]) -> str:
        """A remark for --only, so that a file of the wrong ids shows at once."""
        unknown = sorted({str(id_) for id_ in only if self.find(id_) is None})
        rest = f" The model lacks {len(unknown):,} of its ids, such as {unknown[0]!r}." if unknown else ""
        return f"--only allows {self.mask_of(only).sum():,} of {counted(len(self), 'item')}.{rest}"

    def _mask(self, positions: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(self), bool)
        mask[positions] = True
        return mask

    def _of_genre(self, genre: str) -> np.ndarray:
        groups = [group for name, group in self.genres.items() if name.casefold() == genre.strip().casefold()]
        if not groups:
            known = ", ".join(list(self.genres)[:30]) + (", ..." if len(self.genres) > 30 else "")
            raise SettingsError(f"No item has the genre {genre!r}. The model's genres: {known or 'none'}.")
        return np.concatenate(groups)


def display_title(item: Row) -> str:
    """The title with its year, which some catalogs keep in a column of its own."""
    title, year = item["title"], item["year"]
    return f"{title} ({year})" if year and split_year(title)[1] is None else title
