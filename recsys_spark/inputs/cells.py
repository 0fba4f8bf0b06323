"""Columns of ids and numbers, as text or already typed, to their clean types.

Ordinary columns take one cast. That path builds no Arrow value from a Python one, which would import pandas.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.inputs.spelling import MISSING, PLAIN_INTEGER, ZERO_FRACTION, parse_number


def _in_any_case(*words: str) -> tuple[str, ...]:
    return tuple(spelling for word in words for spelling in (word, word.lower(), word.upper(), word.title()))


NO_TEXT = ("", "\\N")
# What trackers and exports write for a missing id. An item may well be called "None" or "Unknown".
NO_ITEM = (*NO_TEXT, "null", "NULL", "undefined", "(not set)", "[object Object]")
NO_USER = (
    *NO_ITEM,
    *_in_any_case("null", "undefined", "none", "nil", "NaN", "n/a", "#n/a", "anonymous", "guest", "unknown"),
    "NA",
    str(UUID(int=0)),
)
# Among integers these too mean "no id".
NO_INTEGER = (*MISSING, *NO_USER, "Total", "TOTAL", "Totals", "Grand Total", "Sum")


def one_array(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    """The column in one piece, with UUIDs, bytes and any kind of text as `pa.string()`."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if "binary" in str(array.type) and not array.type.num_fields:
        return _bytes_as_text(array)
    return array.cast(pa.string()) if is_text(array.type) else array


def each_distinct(column: pa.Array, convert: Callable[[Any], object], kind: pa.DataType) -> pa.Array:
    """The column converted in Python, with one call for each distinct value."""
    coded = column.dictionary_encode()
    return pa.array(map(convert, coded.dictionary.to_pylist()), kind).take(coded.indices)


def _bytes_as_text(column: pa.Array) -> pa.Array:
    """Some writers store text as bytes. Other bytes become a UUID if there are 16, and else hexadecimal."""

    def convert(value: bytes) -> str:
        text = value.decode(errors="surrogateescape")
        if text.isprintable():
            return text
        return str(UUID(bytes=value)) if len(value) == 16 else value.hex()

    column = column.cast(pa.binary())
    if not pc.any(pc.match_substring_regex(column, "[^ -~]")).as_py():
        return column.cast(pa.string())
    return each_distinct(column, convert, pa.string())


def flattened(table: pa.Table) -> pa.Table:
    """The field `id` of a nested column `user` becomes the column `user.id`."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def is_text(kind: pa.DataType) -> bool:
    return str(kind) in ("string", "large_string", "string_view", "binary", "large_binary", "null")


def as_text(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    array = one_array(column)
    if pa.types.is_floating(array.type):  # Arrow would write a long id with an exponent
        integers = integer_ids(array)
        array = array if integers is None else integers
    return array.cast(pa.string())


def count_true(mask: pa.Array) -> int:
    """`mask.true_count` crashes the process before pyarrow 16."""
    return pc.sum(mask, min_count=0).as_py()


def trimmed(column: pa.Array, missing: Iterable[str] = NO_TEXT) -> pa.Array:
    """Text with no space around it, and null for the spellings in `missing`."""
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(pc.is_in(text, pa.array(missing, pa.string())), None, text)


def try_cast(column: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        column[:100].cast(kind)  # each cell that fails is slow, so a few go first
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None


def looks_like_integers(cells: Iterable[str]) -> bool:
    return all(cell in NO_INTEGER or re.match(PLAIN_INTEGER, cell) for cell in cells)


def integer_ids(column: pa.Array) -> pa.Array | None:
    """int64 with null for a missing id, or None if any id is not a plain integer that fits."""
    try:
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        if not is_text(column.type):
            return column.cast(pa.int64())
        integers = try_cast(column, pa.int64()) if _starts_with_nonzero_digit(column) else None
        return _spelled_integers(column) if integers is None else integers
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def text_ids(column: pa.Array, missing: Iterable[str] = NO_TEXT) -> pa.Array:
    """Trimmed text with null for a missing id."""
    if pa.types.is_floating(column.type):
        integers = integer_ids(column)
        column = pc.if_else(pc.is_nan(column), None, column) if integers is None else integers
    return trimmed(column, missing)


def numbers(column: pa.Array, decimal: str | None = None) -> pa.Array:
    """float64, with null for whatever is no number."""
    if column.type == pa.float32():  # widened directly, 3.3 would become 3.2999999523
        column = column.cast(pa.string())
    if not is_text(column.type):
        return column.cast(pa.float64(), safe=False)
    if decimal != "comma" and (plain := try_cast(column, pa.float64())) is not None:
        return plain
    return each_distinct(column, lambda text: parse_number(text, decimal), pa.float64())


def _starts_with_nonzero_digit(column: pa.Array) -> bool:
    """Whether a cast is safe: it would also accept `007` and `0x7`, which are not plain integers."""
    _, offset_buffer, data = column.buffers()
    if column.null_count or not data:
        return False
    offsets = np.frombuffer(offset_buffer, np.int32, len(column) + 1, 4 * column.offset)
    first = np.frombuffer(data, np.uint8).take(offsets[:-1], mode="clip")
    low = np.flatnonzero(first <= ord("0"))
    return bool(np.all(offsets[low + 1] - offsets[low] == 1))  # a lone 0 is fine


def _spelled_integers(column: pa.Array) -> pa.Array | None:
    coded = column.dictionary_encode()
    spellings = trimmed(coded.dictionary, NO_INTEGER)
    if pc.all(pc.match_substring_regex(spellings, PLAIN_INTEGER)).as_py() is False:
        return None
    return pc.replace_substring_regex(spellings, ZERO_FRACTION, "").cast(pa.int64()).take(coded.indices)
