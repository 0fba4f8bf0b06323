"""Delimited text, parsed by Arrow in blocks of whole rows. A file is split by byte ranges.

Every cell is read as text. Casting it later costs about as much as reading typed columns, keeps `007` apart
from `7`, and does not fail a whole block for one odd cell.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import pyarrow as pa
from pyarrow import csv

from recsys_spark.errors import DataError
from recsys_spark.inputs.files import HEAD_BYTES, File
from recsys_spark.inputs.formats.base import WHOLE_FILE, FileSplit, Reader, ReadOptions, RowBatch
from recsys_spark.inputs.formats.dialect import find_dialect
from recsys_spark.inputs.formats.quotes import LONGEST_CELL, last_row_end, runaway_quote

BLOCK_BYTES = 2**23
LEAST_SPLIT_BYTES = 2**20
COMPRESSION_RATIO = 4  # about what gzip achieves on ratings
SHOWN_CHARACTERS = 200


class UnclosedQuoteError(DataError):
    """Text ends inside a quoted cell: the file is broken, or Spark has split it there."""


class DelimitedReader(Reader):
    def __init__(self, file: File, options: ReadOptions, start: bytes | None = None) -> None:
        """`start` is the first bytes, as UTF-8, of a file that only Spark can open."""
        super().__init__(file, options)
        self.encoding = None if options.encoding == "utf-8" else options.encoding
        start = next(file.text_chunks(self.encoding, HEAD_BYTES), b"") if start is None else start
        end = len(start) if len(start) < HEAD_BYTES else max(start.rfind(b"\n"), start.rfind(b"\r")) + 1
        head = start[: end or None].decode(errors="replace")  # a wrong encoding is reported with its row
        self.dialect, rows = find_dialect(
            head, file.path, options.known_names, options.separator, options.header
        )
        self.names, self.has_header = self.dialect.names, self.dialect.has_header
        self.first_rows = {name: [row[i] for row in rows] for i, name in enumerate(self.names)}
        size = file.size * (COMPRESSION_RATIO if file.compression else 1)
        self.estimated_rows = size * len(head.splitlines()) // len(start)
        self.max_splits = 1 if file.compression or self.encoding else file.size // LEAST_SPLIT_BYTES

    def read(self, columns: Sequence[str], split: FileSplit = WHOLE_FILE) -> Iterator[RowBatch]:
        is_whole = split == WHOLE_FILE
        chunks = self.file.text_chunks(self.encoding, BLOCK_BYTES) if is_whole else self._byte_range(split)
        return self.parse(chunks, columns, from_start=split.index == 0)

    def parse(self, chunks: Iterable[bytes], columns: Sequence[str], from_start: bool) -> Iterator[RowBatch]:
        """`chunks` are consecutive bytes of the file as UTF-8, from the start of a row."""
        above_rows = rb"(?:\xef\xbb\xbf)?(?:[\r\n]*[^\r\n]+){0,%d}[\r\n]*" % self.dialect.skip_lines
        for block in self._whole_rows(chunks):
            if from_start:
                block, from_start = re.sub(above_rows, b"", block, count=1), False
            if block:
                block = self._for_arrow(block)
                yield RowBatch(*self._parse_block(block, columns), partial(self._row_text, block))

    def line_of(self, row_text: str) -> int | None:
        return self._line_starting(row_text.encode() + b"\n")

    def _line_starting(self, start: bytes) -> int | None:
        """Tasks start in the middle of a file and count no lines, so an error searches for its line."""

        def without_quoting(text: bytes) -> bytes:
            return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n").translate(None, b'" \xef\xbb\xbf')

        wanted, line, ends_in_return = b"\n" + without_quoting(start), 1, False
        with suppress(DataError):  # the file may be one that only Spark can open
            for block in self._whole_rows(self.file.text_chunks(self.encoding, BLOCK_BYTES)):
                text = b"\n" + without_quoting(block.removeprefix(b"\n") if ends_in_return else block)
                if (offset := text.find(wanted)) >= 0:
                    return line + text.count(b"\n", 0, offset)
                line, ends_in_return = line + text.count(b"\n") - 1, block.endswith(b"\r")
        return None

    def _byte_range(self, split: FileSplit) -> Iterator[bytes]:
        """Both ends move back to the start of a row, so adjacent splits agree on their boundary."""
        with self.file.open() as stream:

            def row_start(offset: int) -> int:
                if offset in (0, self.file.size):
                    return offset
                start = max(offset - LONGEST_CELL, 0)
                return start + self._last_row_end(stream.read_at(offset - start, start))

            start, end = map(row_start, split.bounds(self.file.size))
            stream.seek(start)
            for offset in range(start, end, BLOCK_BYTES):
                yield stream.read(min(BLOCK_BYTES, end - offset))

    def _last_row_end(self, text: bytes) -> int:
        before_quote = self.dialect.separator.encode()[-1:] + (b" " if self.dialect.padded else b"")
        return last_row_end(text, before_quote if self.dialect.quoted else None)

    def _whole_rows(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        pending: list[bytes] = []
        size = 0
        for chunk in chunks:
            pending.append(chunk)
            size += len(chunk)
            if size >= BLOCK_BYTES:
                text = b"".join(pending)
                end = self._last_row_end(text)
                if end < len(text) - 4 * LONGEST_CELL:  # no real row is so long; the parser will say so
                    end = len(text)
                yield text[:end]
                pending, size = [text[end:]], len(text) - end
        if size:
            yield b"".join(pending if pending[-1].endswith(b"\n") else [*pending, b"\n"])

    def _for_arrow(self, text: bytes) -> bytes:
        """Rewrite what Arrow's parser does not take: long separators, and spaces before an opening quote."""
        delimiter = self.dialect.delimiter.encode()
        if self.dialect.separator != self.dialect.delimiter:
            text = text.replace(self.dialect.separator.encode(), delimiter)
        if self.dialect.padded and b'"' in text:
            escaped = re.escape(delimiter)
            text = re.sub(escaped + rb' +(?="(?!"[^"])|""' + escaped + rb")", delimiter, text)
        return text

    def _parse_block(self, block: bytes, columns: Sequence[str]) -> tuple[pa.Table, list[str]]:
        """The table, and the rows that have too few or too many cells."""
        delimiter, has_quotes = self.dialect.delimiter, self.dialect.quoted and b'"' in block
        ragged = []

        def set_aside(row: csv.InvalidRow) -> str:
            if row.text.replace(delimiter, "").strip():
                ragged.append(row.text.replace(delimiter, self.dialect.separator))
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
            raise UnclosedQuoteError(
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
