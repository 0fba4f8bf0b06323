"""What the text formats share: byte ranges that end between rows, compression, encodings and line numbers."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from recsys_spark.errors import DataError
from recsys_spark.inputs.files import HEAD_BYTES, File
from recsys_spark.inputs.formats.base import WHOLE_FILE, FileSplit, Reader, ReadOptions, RowBatch
from recsys_spark.inputs.formats.quotes import LONGEST_CELL

BLOCK_BYTES = 2**23
LEAST_SPLIT_BYTES = 2**20
COMPRESSION_RATIO = 4  # about what gzip achieves on ratings
SHOWN_CHARACTERS = 200


class UnfinishedRowError(DataError):
    """Text ends inside a row: the file is broken, or Spark has split it there."""


class TextReader(Reader):
    def __init__(self, file: File, options: ReadOptions, start: bytes | None = None) -> None:
        """`start` is the first bytes, as UTF-8, of a file that only Spark can open."""
        super().__init__(file, options)
        self.encoding = None if options.encoding == "utf-8" else options.encoding
        start = next(file.text_chunks(self.encoding, HEAD_BYTES), b"") if start is None else start
        end = len(start) if len(start) < HEAD_BYTES else max(start.rfind(b"\n"), start.rfind(b"\r")) + 1
        head = start[: end or None].decode(errors="replace")  # a wrong encoding is reported with its row
        size = file.size * (COMPRESSION_RATIO if file.compression else 1)
        self.estimated_rows = size * len(head.splitlines()) // max(len(start), 1)
        self.max_splits = 1 if file.compression or self.encoding else file.size // LEAST_SPLIT_BYTES
        self._find_columns(head, options)

    @abstractmethod
    def _find_columns(self, head: str, options: ReadOptions) -> None:
        """Set `names` and `first_rows` from the file's first whole lines."""

    @abstractmethod
    def parse(self, chunks: Iterable[bytes], columns: Sequence[str], from_start: bool) -> Iterator[RowBatch]:
        """`chunks` are consecutive bytes of the file as UTF-8, from the start of a row."""

    @abstractmethod
    def _last_row_end(self, text: bytes) -> int:
        """The offset after the last whole row of `text`, which may begin anywhere in the file."""

    def read(self, columns: Sequence[str], split: FileSplit = WHOLE_FILE) -> Iterator[RowBatch]:
        is_whole = split == WHOLE_FILE
        chunks = self.file.text_chunks(self.encoding, BLOCK_BYTES) if is_whole else self._byte_range(split)
        return self.parse(chunks, columns, from_start=split.index == 0)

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
