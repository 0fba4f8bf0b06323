"""Ids and stock codes in a search."""

from functools import cached_property

import numpy as np

from recsys_spark.lookup.items import ItemIndex
from recsys_spark.lookup.prefix_index import PrefixIndex
from recsys_spark.lookup.search import MOST_WORDS
from recsys_spark.lookup.titles import fold, split_year

SHORTEST_START = 3  # characters of a half-typed id
MOST_STARTING = 1000


class IdSearch:
    def __init__(self, items: ItemIndex) -> None:
        self._items = items

    def merged(self, query: str, by_title: list[int]) -> list[int]:
        """An id comes first, unless the best title has it as a word: "300" is a film before it is an id."""
        typed = query.strip().removeprefix("id:").strip()
        is_in_title = by_title and set(fold(query).split()) <= self._words(by_title[0])
        found = [*by_title[: 1 if is_in_title else 0], *self._named(typed), *by_title]
        if not found and len(typed) >= SHORTEST_START:
            found = np.sort(self._folded.starting_with(typed.casefold()))[:MOST_STARTING].tolist()
        return list(dict.fromkeys(found))

    def _named(self, typed: str) -> list[int]:
        """By the id alone, or beside words of its title, which tells two products of one name apart."""
        words = typed.split()[:MOST_WORDS]
        found = self._find(typed)
        for at in {0, len(words) - 1} if len(words) > 1 else ():
            rest = set(fold(" ".join(words[:at] + words[at + 1 :])).split())
            found += [position for position in self._find(words[at]) if rest <= self._words(position)]
        return found

    def _find(self, code: str) -> list[int]:
        positions = map(self._items.find, dict.fromkeys([code, code.upper(), code.lower()]))
        return [position for position in positions if position is not None]

    def _words(self, position: int) -> set[str]:
        return set(fold(split_year(self._items.titles[position])[0]).split())

    @cached_property
    def _folded(self) -> PrefixIndex:
        """Only of text ids: the start of a number, such as a year, says nothing."""
        ids = [id_.casefold() for id_ in self._items.positions if isinstance(id_, str)]
        return PrefixIndex(ids, np.arange(len(ids)))
