"""Finding items by title: as people type them, and strictly for their exports."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recsys_spark.lookup.numbers import NUMBER_WORDS, in_digits
from recsys_spark.lookup.prefix_index import PrefixIndex
from recsys_spark.lookup.titles import (
    SMALL_WORDS,
    names_of,
    parts_of,
    short_names_of,
    split_year,
    titles_holding,
    without_article,
    without_small_words,
)

LONGEST_QUERY = 300  # characters; the rest of a query is ignored
MOST_WORDS = 12
_YEAR = r"(?:18|19|20)\d\d"
MOST_CANDIDATES = 150  # a loose query is compared with this many names, the most rated first

# Items that have the typed name rank by their ratings times one of these. So a series' name means its
# best-known film, unless a film of exactly that name has a quarter as many ratings.
MAIN_NAME, OTHER_NAME, SHORT_NAME, SUBTITLE, OTHER_ARTICLE = 1.0, 0.5, 0.25, 0.02, 0.1
PER_EDIT = 0.1  # the same kind of factor, for each edit between a name and a loose query


class Hits(NamedTuple):
    """Items that fit a query about equally well, the likeliest first."""

    positions: list[int]
    exact: bool


class Reading(NamedTuple):
    """One thing that a query may mean."""

    spellings: list[str]  # folded
    year: int | None


def _key(name: str) -> str:
    """A name without its article and spaces: "Spiderman" is "The Spider-Man"."""
    return without_article(name).replace(" ", "")


def _weighted_names(title: str) -> dict[str, float]:
    main, *others = names_of(title)
    names = {main: MAIN_NAME}
    short = short_names_of(title)
    subtitle = [part for part in parts_of(title)[-1:] if not in_digits(part).isdigit()] if short else []
    for weight, group in ((OTHER_NAME, [main, *others]), (SHORT_NAME, short), (SUBTITLE, subtitle)):
        for name in filter(None, group):
            names.setdefault(name, weight)
            names.setdefault(in_digits(name), weight)
    return names


class TitleIndex:
    """`titles` come the most rated first, and that order settles ties. A year of 0 is unknown."""

    def __init__(self, titles: Sequence[str], years: np.ndarray, counts: np.ndarray) -> None:
        names = list(map(_weighted_names, titles))
        self._titles, self._years, self._counts = titles, years, counts
        self._names = [name for of_item in names for name in of_item]
        self._weights = np.array([weight for of_item in names for weight in of_item.values()])
        self._item_of = np.repeat(np.arange(len(names), dtype=np.int32), list(map(len, names)))

    @cached_property
    def _keys(self) -> PrefixIndex:
        return PrefixIndex(list(map(_key, self._names)), np.arange(len(self._names), dtype=np.int32))

    @cached_property
    def _words(self) -> PrefixIndex:
        lengths = [name.count(" ") + 1 for name in self._names]
        owners = np.repeat(np.arange(len(self._names), dtype=np.int32), lengths)
        return PrefixIndex(" ".join(self._names).split(" ") if self._names else [], owners)

    def warm(self) -> None:
        self.search("a title that takes every index to rule out", 1)
        self._keys.near("title")

    def search(self, query: str, n: int) -> list[int]:
        """The best `n` items for a whole or half-typed title."""
        found: dict[int, None] = {}
        for hits in self.hits(query, n):
            found |= dict.fromkeys(hits.positions)
            if len(found) >= n:
                break
        return list(found)[:n]

    def hits(self, query: str, n: int, loosely: bool = True) -> Iterator[Hits]:
        """Groups of at most `n` items, from exact to loose. The loose ones come only if nothing else fits."""
        readings, anything = _readings(query[:LONGEST_QUERY]), False
        for find in (self._named, self._starting, self._with_words):
            for spellings, year in readings:
                if positions := self._items(find(spellings), year, n):
                    anything = True
                    yield Hits(positions, exact=find == self._named)
        for find in (self._in_series, self._similar) if loosely and not anything else ():
            for spellings, year in readings[::-1]:
                if positions := self._items(find(spellings), year, n):
                    yield Hits(positions, exact=False)
                    return

    def match(self, title: str, year: int | None) -> int | None:
        """The item with this very name, and a year within one. A wrong match is worse than none."""
        text, year_in_title = split_year(title)
        year = year or year_in_title
        names = names_of(text)
        if not names[0]:
            return None
        for name in (names[0], names[-1], in_digits(names[0])):
            whole = self._keys.equal_to(_key(name))
            whole = whole[np.argsort(-self._weights[whole], kind="stable")]
            positions = list(dict.fromkeys(self._item_of[whole[self._weights[whole] > SHORT_NAME]].tolist()))
            apart = {position: abs(int(self._years[position]) - year) for position in positions if year}
            if close := [position for position in apart if apart[position] <= 1]:
                return min(close, key=apart.__getitem__)
            undated = [position for position in positions if not (year and self._years[position])]
            if len(undated) == 1:
                return undated[0]
        return self._match_parts(text, year) if year else None

    def _match_parts(self, title: str, year: int) -> int | None:
        """Catalogs differ on series and subtitles. Half a title is weak evidence: the year must be equal."""

        def keys(text: str) -> set[str]:
            return {_key(in_digits(name)) for name in (*parts_of(text), *short_names_of(text))}

        parts = [in_digits(part) for part in parts_of(title)]
        words = [word for part in parts for word in without_article(part).split()][:MOST_WORDS]
        positions = np.unique(self._item_of[self._in_all([self._words.equal_to(word) for word in words])])
        of_year = positions[self._years[positions] == year].tolist()
        fitting = [at for at in of_year if set(map(_key, parts)) <= keys(self._titles[at])]
        return fitting[0] if len(fitting) == 1 else None

    def _items(self, names: np.ndarray, year: int | None, n: int) -> list[int]:
        positions = self._item_of[names]
        if year:
            apart = np.abs(self._years[positions] - year)
            positions = positions[apart == 0] if (apart == 0).any() else positions[apart == 1]
        # An item has only a few names, so this many rows hold n different items.
        return list(dict.fromkeys(positions[: 12 * n].tolist()))[:n]

    def _ranked(self, names: np.ndarray, factors: np.ndarray | float = 1.0) -> np.ndarray:
        likelihood = (self._counts[self._item_of[names]] + 1) * self._weights[names] * factors
        return names[np.argsort(-likelihood, kind="stable")]

    def _named(self, spellings: list[str]) -> np.ndarray:
        """ "The Thing" before "Thing". With no article typed, the more rated one is the better guess."""
        names = np.unique(np.concatenate([self._keys.equal_to(_key(typed)) for typed in spellings]))
        has_article = without_article(spellings[0]) != spellings[0]
        fits = [not has_article or self._names[index] in spellings for index in names.tolist()]
        return self._ranked(names, np.where(fits, 1, OTHER_ARTICLE))

    def _starting(self, spellings: list[str]) -> np.ndarray:
        groups = [self._keys.starting_with(_key(spellings[0])), *map(self._whole_words, spellings[1:])]
        names = self._ranked(np.sort(np.concatenate(groups)))
        typed = [without_article(spelling) for spelling in spellings]
        if " " in typed[0]:  # "e.t." starts "E.T. the Extra-Terrestrial" better than "Eternal Sunshine"
            head = names[:MOST_CANDIDATES].tolist()
            names[:MOST_CANDIDATES] = sorted(
                head, key=lambda at: not any(t in self._names[at] for t in typed)
            )
        return names

    def _whole_words(self, start: str) -> np.ndarray:
        """The names that start with these very words. A number that was spelt out is not half typed."""
        names = self._keys.starting_with(_key(start))
        return names[np.isin(names, self._words.equal_to(start.rpartition(" ")[2]))]

    def _with_words(self, spellings: list[str]) -> np.ndarray:
        """In any order. Only the last word may be half typed, and no number."""

        def with_all(typed: str) -> np.ndarray:
            *whole, last = without_article(typed).split()[:MOST_WORDS]
            ending = self._words.equal_to(last) if last.isdigit() else self._words.starting_with(last)
            return self._in_all([*map(self._words.equal_to, whole), ending])

        return np.unique(np.concatenate(list(map(with_all, spellings))))

    def _in_all(self, groups: list[np.ndarray], but: int = 0) -> np.ndarray:
        count = np.zeros(len(self._names), np.int8)
        for names in groups:
            count[names] += 1  # once, even for a name that a group repeats
        return np.flatnonzero(count >= max(len(groups) - but, 1))

    def _in_series(self, spellings: list[str]) -> np.ndarray:
        """ "Matrix 2" is the second by year of the well-known titles that start with "Matrix"."""
        series, _, number = spellings[-1].rpartition(" ")
        if not series or not re.fullmatch("[1-9]", number):
            return np.empty(0, int)
        names = np.sort(self._whole_words(without_article(series)))
        positions, first = np.unique(self._item_of[names], return_index=True)
        known = self._counts[positions] >= self._counts[positions].max(initial=0) / 10
        named = self._keys.equal_to(_key(series))
        originals = np.intersect1d(self._item_of[named[self._weights[named] == MAIN_NAME]], positions[known])
        if len(originals):  # "Rocky Horror" is older than "Rocky", and so no part of its series
            known &= self._years[positions] >= self._years[originals[0]]
        by_year = names[first[known]][np.argsort(self._years[positions[known]], kind="stable")]
        return by_year[int(number) - 1 :]

    def _similar(self, spellings: list[str]) -> np.ndarray:
        """Names that are close in each word but the small ones, or as a whole; else in all words but one."""
        from rapidfuzz.distance import OSA

        typed = spellings[-1]
        words = without_small_words(typed).split()[:MOST_WORDS]
        groups = [np.concatenate([self._words.starting_with(w), *self._words.near(w)]) for w in words]
        names = self._in_all(groups)[:MOST_CANDIDATES]
        if len(names) < MOST_CANDIDATES:
            names = np.concatenate([names, *self._keys.near(_key(spellings[0]))])
        if not len(names) and (len(words) > 2 or OSA.distance(words[0], "the") <= 1):
            dated = re.fullmatch(_YEAR, words[-1])  # a wrong year rules a film out
            names = names if dated else self._in_all(groups, but=1)[:MOST_CANDIDATES]
        keys, bare = [_key(spelling) for spelling in spellings], "".join(words)

        def edits(name: str) -> float:
            key = _key(name)
            whole = min(OSA.distance(own, key) for own in keys)
            start = OSA.distance(keys[0], key[: len(keys[0])]) + 0.7
            return min(whole, start, OSA.distance(bare, without_small_words(name).replace(" ", "")) + 1, 4)

        return self._ranked(names, PER_EDIT ** np.array([edits(self._names[at]) for at in names.tolist()]))


def quick_hits(
    titles: Sequence[str], years: np.ndarray, counts: np.ndarray, query: str, n: int
) -> Hits | None:
    """The best hits but for loose ones, from an index of the titles that hold the query's longest word.

    For a single query, as from the command line, that is faster than indexing every title.
    """
    spelt = [set(name.split()) for reading in _readings(query[:LONGEST_QUERY]) for name in reading.spellings]
    telling = [
        word for word in set.intersection(*spelt or [set()]) - SMALL_WORDS - NUMBER_WORDS if word.isalpha()
    ]
    shortlist = titles_holding(titles, max(sorted(telling), key=len, default=""))
    index = TitleIndex([titles[at] for at in shortlist], years[shortlist], counts[shortlist])
    hits = next(index.hits(query, n, loosely=False), None)
    return hits and Hits([shortlist[at] for at in hits.positions], hits.exact)


def _readings(query: str) -> list[Reading]:
    """ "blade runner 2049" is a name, and "matrix 1999" a name and a year."""
    text, year = split_year(query.strip())
    names = names_of(text)
    meanings = [(name, year) for name in dict.fromkeys(names[-1:] + names[:1])]
    if year is None and (dated := re.fullmatch(rf"(.*[^\s,(])[\s,(]+({_YEAR})", text)):
        meanings.append((names_of(dated[1])[0], int(dated[2])))
    return [Reading(list(dict.fromkeys([name, in_digits(name)])), year) for name, year in meanings if name]
