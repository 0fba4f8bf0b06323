"""Delimited text to Arrow tables of text cells, a block of whole rows at a time.

Reading text and casting it later costs Arrow about as much as reading typed columns. It keeps `007`
apart from `7`, and one odd cell cannot fail a whole block.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
from pyarrow import csv

from recsys_spark.data.layout import Layout
from recsys_spark.data.quotes import LONGEST_CELL, last_row_end, runaway_quote
from recsys_spark.errors import DataError

BLOCK_BYTES = 2**23
SHOWN_CHARACTERS = 200


class UnclosedQuoteError(DataError):
    """Text ends inside a quoted cell: the file is broken, or Spark has split it there."""


@dataclass
class Block:
    """Whole rows of one file, as UTF-8."""

    text: bytes
    layout: Layout
    file: str
    ragged: list[str] = field(default_factory=list)  # rows with too few or too many cells, once parsed

    def parse(self, columns: Sequence[str]) -> pa.Table:
        has_quotes = self.layout.quoted and b'"' in self.text
        self.ragged = []
        try:
            if not self.text.isascii():
                self.text.decode()
            table = csv.read_csv(
                pa.py_buffer(self.text),
                csv.ReadOptions(use_threads=False, column_names=self.layout.names),
                csv.ParseOptions(
                    delimiter=self.layout.delimiter,
                    quote_char='"' if has_quotes else False,
                    newlines_in_values=has_quotes,
                    invalid_row_handler=self._set_aside,
                ),
                csv.ConvertOptions(
                    include_columns=list(columns),
                    column_types=dict.fromkeys(columns, pa.string()),
                    check_utf8=False,
                ),
            )
        except UnicodeDecodeError as error:
            raise DataError(
                f"{self.file} is not UTF-8 text: {self._line_at(error.start)}\n"
                "Name its encoding, such as --encoding cp1252 for a file from Windows."
            ) from None
        except pa.ArrowInvalid as error:
            self._check_quotes()
            raise DataError(f"{self.file} cannot be read as rows of up to 1 MB: {error}") from None
        if has_quotes and table.num_rows + len(self.ragged) != self.text.count(b"\n"):
            self._check_quotes()
        elif has_quotes:  # no row spans lines, so only the last can have been left open
            self._check_quotes(self.text.rfind(b"\n", 0, -1) + 1)
        return table

    def show(self, rows: Sequence[int]) -> list[str]:
        """Those rows of the parsed table, with all of their cells."""
        table = Block(self.text, self.layout, self.file).parse(self.layout.names).take(rows)
        return [self.layout.separator.join(row.values()) for row in table.to_pylist()]

    def _set_aside(self, row: csv.InvalidRow) -> str:
        if row.text.replace(self.layout.delimiter, "").strip():
            self.ragged.append(row.text.replace(self.layout.delimiter, self.layout.separator))
        return "skip"

    def _check_quotes(self, start: int = 0) -> None:
        offset = runaway_quote(self.text[start:], self.layout.delimiter.encode())
        if offset is not None:
            raise UnclosedQuoteError(
                f"{self.file} has a quote that is never closed: {self._line_at(start + offset)}\n"
                "Close it, or double a quote that belongs to the text."
            )

    def _line_at(self, offset: int) -> str:
        start = max(self.text.rfind(b"\n", 0, offset) + 1, offset - SHOWN_CHARACTERS // 2)
        return self.text[start : start + SHOWN_CHARACTERS].splitlines()[0].decode(errors="replace")


def blocks(chunks: Iterable[bytes], layout: Layout, file: str, from_start: bool = True) -> Iterator[Block]:
    """Regroup consecutive bytes of a file into whole rows, without whatever precedes the first row."""
    above_rows = re.compile(rb"(?:\xef\xbb\xbf)?(?:[\r\n]*[^\r\n]+){0,%d}[\r\n]*" % layout.skip_lines)
    for text in _whole_rows(chunks, layout):
        if from_start:
            text, from_start = above_rows.sub(b"", text, count=1), False
        if text:
            yield Block(_plain(text, layout), layout, file)


def row_end(text: bytes, layout: Layout) -> int:
    """The offset after the last whole row of `text`, which may begin anywhere in a file."""
    before_quote = layout.separator.encode()[-1:] + (b" " if layout.padded else b"")
    return last_row_end(text, before_quote if layout.quoted else None)


def _whole_rows(chunks: Iterable[bytes], layout: Layout) -> Iterator[bytes]:
    pending: list[bytes] = []
    size = 0
    for chunk in chunks:
        pending.append(chunk)
        size += len(chunk)
        if size >= BLOCK_BYTES:
            text = b"".join(pending)
            end = row_end(text, layout)
            if end < len(text) - 4 * LONGEST_CELL:  # no real row is so long; the parser will say so
                end = len(text)
            yield text[:end]
            pending, size = [text[end:]], len(text) - end
    if size:
        yield b"".join(pending if pending[-1].endswith(b"\n") else [*pending, b"\n"])


def _plain(text: bytes, layout: Layout) -> bytes:
    """Rewrite what Arrow's parser does not take: long separators, and spaces before an opening quote."""
    delimiter = layout.delimiter.encode()
    if layout.separator != layout.delimiter:
        text = text.replace(layout.separator.encode(), delimiter)
    if layout.padded and b'"' in text:
        text = re.sub(
            re.escape(delimiter) + rb' +(?="(?!"[^"])|""' + re.escape(delimiter) + rb")", delimiter, text
        )
    return text
