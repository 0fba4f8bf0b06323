"""Finding items by title: as people type them, and strictly for their exports."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from recsys_spark.lookup.titles import names_of, parts_of, split_year, titles_holding, without_article

LONGEST_QUERY = 300  # characters; the rest of a query is ignored
MOST_WORDS = 12
ROMAN = dict(zip("23456789", ["ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"], strict=True))
MOST_CANDIDATES = 300  # misspelt queries are compared with this many names, the most rated first


class Hits(NamedTuple):
    """Items that fit a query equally well, the most rated first."""

    positions: list[int]
    exact: bool


class _PrefixIndex:
    """Texts in order, each with the names that have it. Those with one prefix are one stretch of `names`."""

    def __init__(self, texts: list[str], owners: np.ndarray) -> None:
        self.texts = sorted(set(texts))
        code_of = dict(zip(self.texts, range(len(self.texts)), strict=True))
        codes = np.fromiter(map(code_of.__getitem__, texts), np.int32, len(texts))
        self._names = owners[np.argsort(codes, kind="stable")]
        self._starts = np.concatenate([[0], np.bincount(codes).cumsum()])

    def equal_to(self, text: str) -> np.ndarray:
        return self._between(text, text + "\0")

    def starting_with(self, text: str) -> np.ndarray:
        return self._between(text, text + "\U0010ffff")

    def near(self, text: str) -> list[np.ndarray]:
        """The names of each text that is within a few typos of `text`."""
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import extract

        # Comparing with every text is what takes the time, and a few bit tests rule out nearly all.
        typos = _max_typos(text)
        lengths, letters = self._shapes
        own = _letter_sets([text])[0]
        absent, extra = own & ~letters, letters & ~own
        for _ in range(typos):  # each typo adds or removes at most one letter; this clears one bit
            absent &= absent - np.uint32(1)
            extra &= extra - np.uint32(1)
        possible = np.flatnonzero(((absent | extra) == 0) & (np.abs(lengths - len(text)) <= typos))
        others = [self.texts[index] for index in possible.tolist()]
        close = extract(text, others, scorer=OSA.distance, score_cutoff=typos, limit=50)
        return [self.equal_to(other) for other, _, _ in close]

    @cached_property
    def _shapes(self) -> tuple[np.ndarray, np.ndarray]:
        return np.fromiter(map(len, self.texts), np.int32, len(self.texts)), _letter_sets(self.texts)

    def _between(self, low: str, high: str) -> np.ndarray:
        first, last = bisect_left(self.texts, low), bisect_left(self.texts, high)
        return self._names[self._starts[first] : self._starts[last]]


def _letter_sets(texts: list[str]) -> np.ndarray:
    """For each text, a bit for every character in it. Characters may share a bit."""
    codes = np.frombuffer("".join(f" {text}" for text in texts).encode("ascii", "replace"), np.uint8)
    bits = np.uint32(1) << (codes & 31).astype(np.uint32)
    return np.bitwise_or.reduceat(bits, np.flatnonzero(codes == ord(" ")))


def _key(name: str) -> str:
    """A name without its article and spaces: "Spiderman" is "The Spider-Man"."""
    return without_article(name).replace(" ", "")


class TitleIndex:
    """`titles` come the most rated first, and that order settles ties. A year of 0 is unknown."""

    def __init__(self, titles: Sequence[str], years: np.ndarray) -> None:
        names = [names_of(title) for title in titles]
        self._titles = titles
        self._years = years
        self._names = list(chain.from_iterable(names))
        self._item_of = np.repeat(np.arange(len(names), dtype=np.int32), list(map(len, names)))

    @cached_property
    def _keys(self) -> _PrefixIndex:
        return _PrefixIndex(list(map(_key, self._names)), np.arange(len(self._names), dtype=np.int32))

    @cached_property
    def _words(self) -> _PrefixIndex:
        lengths = [name.count(" ") + 1 for name in self._names]
        owners = np.repeat(np.arange(len(self._names), dtype=np.int32), lengths)
        return _PrefixIndex(" ".join(self._names).split(" ") if self._names else [], owners)

    def warm(self) -> None:
        self.search("a title that takes every index to rule out", 1)

    def search(self, query: str, n: int) -> list[int]:
        """The best `n` items for a whole or half-typed title."""
        found: dict[int, None] = {}
        for hits in self.hits(query, n):
            found |= dict.fromkeys(hits.positions)
            if len(found) >= n:
                break
        return list(found)[:n]

    def hits(self, query: str, n: int, typos: bool = True) -> Iterator[Hits]:
        """Groups of at most `n` items, from exact to loose. Typos are tried only if nothing else fits."""
        readings = _interpretations(query[:LONGEST_QUERY])
        anything = False
        for find in (self._same_article, self._named, self._starting, self._with_words):
            for name, year in readings:
                if positions := self._items(find(name), year, n):
                    anything = True
                    yield Hits(positions, exact=find in (self._same_article, self._named))
        for name, year in readings if typos and not anything else []:
            if positions := self._items(self._misspelt(name), year, n):
                yield Hits(positions, exact=False)
                return

    def match(self, title: str, year: int | None) -> int | None:
        """The item with this very name, and a year within one. A wrong match is worse than none."""
        text, year_in_title = split_year(title)
        year = year or year_in_title
        names = names_of(text)
        if not names[0]:
            return None
        for name in names[:1] + names[-1:]:
            positions = np.unique(self._item_of[self._named(name)]).tolist()
            apart = {position: abs(int(self._years[position]) - year) for position in positions if year}
            if close := [position for position in apart if apart[position] <= 1]:
                return min(close, key=lambda position: (apart[position], not self._is_main(name, position)))
            undated = [position for position in positions if not (year and self._years[position])]
            if len(undated) == 1:
                return undated[0]
        return self._match_part(names[0], year) if year else None

    def _match_part(self, name: str, year: int) -> int | None:
        """Catalogs differ on series and subtitles. Half a title is weak evidence: the year must be equal."""
        positions = np.unique(self._item_of[self._with_words(name)])
        fitting = [
            position
            for position in positions[self._years[positions] == year].tolist()
            if _key(name) in map(_key, parts_of(self._titles[position]))
        ]
        return fitting[0] if len(fitting) == 1 else None

    def _is_main(self, name: str, position: int) -> bool:
        return _key(self._names[np.searchsorted(self._item_of, position)]) == _key(name)

    def _items(self, names: np.ndarray, year: int | None, n: int) -> list[int]:
        positions = self._item_of[names]
        if year:
            apart = np.abs(self._years[positions] - year)
            positions = positions[apart == 0] if (apart == 0).any() else positions[apart == 1]
        # An item has only a few names, so this many rows hold n different items.
        return list(dict.fromkeys(positions[: 8 * n].tolist()))[:n]

    def _same_article(self, name: str) -> np.ndarray:
        """ "The Thing" before "Thing". With no article typed, the more rated one is the better guess."""
        names = self._named(name)
        if without_article(name) == name:
            return names
        return names[[self._names[index] == name for index in names.tolist()]]

    def _named(self, name: str) -> np.ndarray:
        return self._keys.equal_to(_key(name))

    def _starting(self, name: str) -> np.ndarray:
        names, typed = np.sort(self._keys.starting_with(_key(name))), without_article(name)
        if " " in typed:  # "e.t." starts "E.T. the Extra-Terrestrial" better than "Eternal Sunshine"
            head = names[:MOST_CANDIDATES].tolist()
            names[:MOST_CANDIDATES] = sorted(head, key=lambda index: typed not in self._names[index])
        return names

    def _with_words(self, name: str) -> np.ndarray:
        words = without_article(name).split()[:MOST_WORDS]
        return self._in_all([self._words.starting_with(word) for word in words])

    def _in_all(self, groups: list[np.ndarray]) -> np.ndarray:
        count = np.zeros(len(self._names), np.int8)
        for names in groups:
            count[names] += 1  # once, even for a name that a group repeats
        return np.flatnonzero(count == len(groups))

    def _misspelt(self, name: str) -> np.ndarray:
        """Names that have something close to every word, or else are close as a whole; the closest first."""
        from rapidfuzz.distance import OSA

        words = without_article(name).split()[:MOST_WORDS]
        groups = [
            np.concatenate([self._words.starting_with(word), *self._words.near(word)]) for word in words
        ]
        names = self._in_all(groups)[:MOST_CANDIDATES].tolist()
        if not names and len(words) > 1 and OSA.distance(words[0], "the") <= 1:  # a title may lack it
            names = self._in_all(groups[1:])[:MOST_CANDIDATES].tolist()
        if not names:
            names = [index for group in self._keys.near(_key(name)) for index in group.tolist()]

        def distance(index: int) -> int:
            other = self._names[index]
            return min(OSA.distance(name, other), OSA.distance(_key(name), _key(other)))

        return np.array(sorted(names, key=distance), np.int32)


def quick_hits(titles: Sequence[str], years: np.ndarray, query: str, n: int) -> Hits | None:
    """The best hits other than typos, from an index of only the titles that hold the query's longest word.

    For a single query, as from the command line, that is faster than indexing every title.
    """
    readings = [without_article(name).split() for name, _ in _interpretations(query[:LONGEST_QUERY])] or [[]]
    words = [word for word in readings[0] if all(word in reading for reading in readings)]
    telling = [word for word in words if word.isalnum() and word != "and"]  # "and" may be spelt "&"
    shortlist = titles_holding(titles, max(telling, key=len, default=""))
    hits = next(
        TitleIndex([titles[at] for at in shortlist], years[shortlist]).hits(query, n, typos=False), None
    )
    return hits and Hits([shortlist[at] for at in hits.positions], hits.exact)


def _max_typos(text: str) -> int:
    """How many wrong, missing, extra or swapped letters to forgive. A different number is not a typo."""
    return 0 if len(text) < 3 or text.isdigit() else 1 if len(text) < 8 else 2


def _interpretations(query: str) -> list[tuple[str, int | None]]:
    """Each (name, year) that a query may mean: "blade runner 2049" is a name, and "matrix 1999" is not."""
    text, year = split_year(query.strip())
    names = names_of(text)
    readings = [(name, year) for name in dict.fromkeys(names[-1:] + names[:1]) if name]
    if year is None and (dated := re.fullmatch(r"(.*[^\s,(])[\s,(]+((?:18|19|20)\d\d)", text)):
        readings += [(name, int(dated[2])) for name in names_of(dated[1])[:1] if name]
    sequel, _, number = names[0].rpartition(" ")
    if sequel and number in ROMAN:
        readings.append((f"{sequel} {ROMAN[number]}", year))
    return readings
