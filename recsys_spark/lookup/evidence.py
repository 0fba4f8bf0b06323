"""What two items have in common, to show beside a neighbor."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import pyarrow as pa

from recsys_spark.lookup.items import ItemIndex, Row
from recsys_spark.lookup.neighbors import NeighborTable
from recsys_spark.lookup.titles import SMALL_WORDS, fold, split_year
from recsys_spark.store.manifest import TERMS
from recsys_spark.store.runs import StoredRun


class Evidence:
    def __init__(self, run: StoredRun, items: ItemIndex, tables: Mapping[str, NeighborTable]) -> None:
        self._run, self._items = run, items
        self._by_users = [tables[by] for by in ("hybrid", "ratings") if by in tables]

    def between(self, position: int, others: Iterable[int]) -> list[Row]:
        """`users` is None for a pair that no stored list by ratings holds."""
        users: dict[int, int] = {}
        for neighbors in (table.of(position) for table in self._by_users):
            users |= zip(neighbors.position.tolist(), neighbors.support.tolist(), strict=True)
        own = self._terms_of(position)
        return [
            {
                "item_id": self._items.ids[other].as_py(),
                "users": users.get(other),
                "terms": _by_field(term for term in self._terms_of(other) if term in own),
            }
            for other in others
        ]

    @cached_property
    def _stored_terms(self) -> pa.ChunkedArray | None:
        return self._run.read(TERMS, ["terms"])[0] if self._run.has(TERMS) else None

    def _terms_of(self, position: int) -> list[str]:
        """`field=value`, or a word. Genres come from `items`, which has all of them, as they are spelt."""
        item = self._items.describe(position)
        if self._stored_terms is None:
            words = fold(split_year(item["title"])[0]).split()
            terms = [word for word in dict.fromkeys(words) if len(word) > 1 and word not in SMALL_WORDS]
        else:
            genres = {genre.lower() for genre in item["genres"]}
            terms = [t for t in self._stored_terms[position].as_py() if t.rpartition("=")[2] not in genres]
        return terms + [f"genres={genre}" for genre in item["genres"]]


def _by_field(terms: Iterable[str]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {}
    for term in terms:
        field, _, value = term.partition("=") if "=" in term else ("words", "", term)
        fields.setdefault(field, []).append(value)
    return fields
