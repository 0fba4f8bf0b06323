"""Arrays of numbers in as few bytes as keep them exact. They are most of what a job shuffles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recsys_spark.engine.compiled import kernel

DIVISORS = (2, 10, 100)  # half stars, tenths and cents
TRIAL = 256  # values that try a divisor before the whole array does


class Compact(NamedTuple):
    """Integers are `(codes + offset) * scale`, and floats are `(codes + offset) / scale`."""

    codes: np.ndarray
    dtype: np.dtype
    offset: int = 0
    scale: int = 1

    @staticmethod
    def of(values: np.ndarray, unit: int = 1) -> Compact:
        """`unit` is a factor that integers may share, such as 1,000 for whole seconds in milliseconds."""
        if not len(values):
            return Compact(values, values.dtype)
        if values.dtype.kind == "f":
            return _of_floats(values)
        if unit > 1 and np.array_equal((units := values // unit) * unit, values):
            return _of_integers(units)._replace(scale=unit)
        return _of_integers(values)

    def take(self, rows: np.ndarray) -> Compact:
        return self._replace(codes=self.codes.take(rows))

    def expand(self, out: np.ndarray | None = None) -> np.ndarray:
        out = np.empty(len(self.codes), self.dtype) if out is None else out
        np.add(self.codes, self.dtype.type(self.offset), out=out, dtype=self.dtype, casting="unsafe")
        if self.scale != 1:
            (np.divide if self.dtype.kind == "f" else np.multiply)(out, self.scale, out=out)
        return out


def concatenate(parts: Sequence[Compact]) -> np.ndarray:
    ends = np.cumsum([len(part.codes) for part in parts])
    whole = np.empty(ends[-1], parts[0].dtype)
    for part, place in zip(parts, np.split(whole, ends[:-1]), strict=True):
        part.expand(place)
    return whole


def _of_integers(values: np.ndarray) -> Compact:
    low = int(values.min())
    narrow = np.min_scalar_type(int(values.max()) - low)
    if narrow.itemsize >= values.itemsize:
        return Compact(values, values.dtype)
    codes = np.subtract(values, values.dtype.type(low), out=np.empty(len(values), narrow), casting="unsafe")
    return Compact(codes, values.dtype, low)


def _of_floats(values: np.ndarray) -> Compact:
    for divisor in DIVISORS:
        if len(_multiples(values[:TRIAL], divisor)) and len(multiples := _multiples(values, divisor)):
            return _of_integers(multiples)._replace(dtype=values.dtype, scale=divisor)
    with np.errstate(over="ignore"):  # a value that does not fit fails the comparison
        single = values.astype(np.float32)
    return Compact(single if np.array_equal(single, values) else values, values.dtype)


@kernel
def _multiples(values: np.ndarray, divisor: int) -> np.ndarray:
    """The values times `divisor` as int32, or an empty array unless dividing gives every value back."""
    multiples, is_exact = np.empty(len(values), np.int32), True
    for row in range(len(values)):
        rounded = np.rint(values[row] * divisor)
        rounded = rounded if abs(rounded) < 2.0**31 else 0.0
        multiples[row] = np.int32(rounded)
        is_exact &= rounded / divisor == values[row]
    return multiples if is_exact else multiples[:0]
