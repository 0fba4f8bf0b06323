"""Sorted texts, to find those that equal, start with, or are a few typos from what was typed."""

from bisect import bisect_left
from functools import cached_property

import numpy as np


class PrefixIndex:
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
        typos = max_typos(text)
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


def max_typos(text: str) -> int:
    """How many wrong, missing, extra or swapped letters to forgive. A different number is not a typo."""
    return 0 if len(text) < 3 or text.isdigit() else 1 if len(text) < 8 else 2
