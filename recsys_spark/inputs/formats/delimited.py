"""Delimited text, parsed by Arrow in blocks of whole rows. A file is split by byte ranges.

Every cell is read as text. Casting it later costs about as much as reading typed columns, keeps `007` apart
from `7`, and does not fail a whole block for one odd cell.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa
from pyarrow import csv

from recsys_spark.errors import DataError
from recsys_spark.inputs.formats.base import ReadOptions, RowBatch
from recsys_spark.inputs.formats.dialect import find_dialect
from recsys_spark.inputs.formats.quotes import last_row_end, runaway_quote
from recsys_spark.inputs.formats.text import SHOWN_CHARACTERS, TextReader, UnfinishedRowError

RAGGED = "the row has more or fewer cells than the file has columns"


class DelimitedReader(TextReader):
    def _find_columns(self, head: str, options: ReadOptions) -> None:
        self.dialect, rows = find_dialect(
            head, self.file.path, options.known_names, options.separator, options.header
        )
        self.names, self.has_header = self.dialect.names, self.dialect.has_header
        self.skipped_lines = max(self.dialect.skip_lines - self.has_header, 0)
        self.first_rows = {name: [row[i] for row in rows] for i, name in enumerate(self.names)}

    def parse(self, chunks: Iterable[bytes], columns: Sequence[str], from_start: bool) -> Iterator[RowBatch]:
        above_rows = rb"(?:\xef\xbb\xbf)?(?:[\r\n]*[^\r\n]+){0,%d}[\r\n]*" % self.dialect.skip_lines
        for block in self._whole_rows(chunks):
            if from_start:
                block, from_start = re.sub(above_rows, b"", block, count=1), False
            if block:
                block = self._for_arrow(block)
                yield RowBatch(*self._parse_block(block, columns), partial(self._row_text, block))

    def _last_row_end(self, text: bytes) -> int:
        before_quote = self.dialect.separator.encode()[-1:] + (b" " if self.dialect.padded else b"")
        return last_row_end(text, before_quote if self.dialect.quoted else None)

    def _for_arrow(self, text: bytes) -> bytes:
        """Rewrite what Arrow's parser does not take: long separators, and spaces before an opening quote."""
        delimiter = self.dialect.delimiter.encode()
        if self.dialect.separator != self.dialect.delimiter:
            text = text.replace(self.dialect.separator.encode(), delimiter)
        if self.dialect.padded and b'"' in text:
            escaped = re.escape(delimiter)
            text = re.sub(escaped + rb' +(?="(?!"[^"])|""' + escaped + rb")", delimiter, text)
        return text

    def _parse_block(self, block: bytes, columns: Sequence[str]) -> tuple[pa.Table, list[tuple[str, str]]]:
        """The table, and the rows that have too few or too many cells."""
        delimiter, has_quotes = self.dialect.delimiter, self.dialect.quoted and b'"' in block
        ragged = []

        def set_aside(row: csv.InvalidRow) -> str:
            if row.text.replace(delimiter, "").strip():
                ragged.append((RAGGED, row.text.replace(delimiter, self.dialect.separator)))
            return "skip"

        try:
            if not block.isascii():
                block.decode()
            table = csv.read_csv(
                pa.py_buffer(block),
                csv.ReadOptions(use_threads=False, column_names=self.names),
                csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char='"' if has_quotes else False,
                    newlines_in_values=has_quotes,
                    invalid_row_handler=set_aside,
                ),
                csv.ConvertOptions(
                    include_columns=list(columns),
                    column_types=dict.fromkeys(columns, pa.string()),
                    check_utf8=False,
                ),
            )
        except UnicodeDecodeError as error:
            raise DataError(
                f"{self._fault_at(block, error.start, 'is not UTF-8 text')}\n"
                "Name its encoding, such as --encoding cp1252 for a file from Windows."
            ) from None
        except pa.ArrowInvalid as error:
            self._check_quotes(block)
            raise DataError(f"{self.file.path} cannot be read as rows of up to 1 MB: {error}") from None
        if has_quotes and len(table) + len(ragged) != block.count(b"\n"):
            self._check_quotes(block)
        elif has_quotes:  # no row spans lines, so only the last can have been left open
            self._check_quotes(block[block.rfind(b"\n", 0, -1) + 1 :])
        return table, ragged

    def _row_text(self, block: bytes, rows: Sequence[int]) -> list[str]:
        table, _ = self._parse_block(block, self.names)
        return [self.dialect.separator.join(row.values()) for row in table.take(rows).to_pylist()]

    def _check_quotes(self, text: bytes) -> None:
        if (offset := runaway_quote(text, self.dialect.delimiter.encode())) is not None:
            raise UnfinishedRowError(
                f"{self._fault_at(text, offset, 'has a quote that is never closed')}\n"
                "Close it, or double a quote that belongs to the text."
            )

    def _fault_at(self, text: bytes, offset: int, fault: str) -> str:
        start = max(text.rfind(b"\n", 0, offset), text.rfind(b"\r", 0, offset)) + 1
        line = text[start : offset + SHOWN_CHARACTERS // 2].splitlines()[0]
        line = line.replace(self.dialect.delimiter.encode(), self.dialect.separator.encode())
        number = self._line_starting(line)
        place = f"{self.file.path}, line {number}," if number else self.file.path
        return f"{place} {fault}: {line[-SHOWN_CHARACTERS:].decode(errors='replace')}"
