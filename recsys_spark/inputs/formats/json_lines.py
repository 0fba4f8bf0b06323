"""JSON Lines, and a file that is one JSON array. A nested field is a column such as `user.id`.

Arrow parses a block if each field keeps the type that it has in the first rows. Any other block is parsed
line by line in Python, into cells of text.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from recsys_spark.errors import DataError
from recsys_spark.inputs.cells import flattened
from recsys_spark.inputs.formats.base import FIRST_ROWS, ReadOptions, RowBatch
from recsys_spark.inputs.formats.text import BLOCK_BYTES, SHOWN_CHARACTERS, TextReader
from recsys_spark.inputs.spelling import name_key

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
LARGEST_ARRAY = 2**28  # bytes. An array is parsed whole, by one process
ARROW_TYPES: dict[tuple[type, ...], pa.DataType] = {
    (str,): pa.string(),
    (bool,): pa.bool_(),
    (int,): pa.int64(),
    (float,): pa.float64(),
}

Record = dict[str, Any]


class JsonLinesReader(TextReader):
    def _find_columns(self, head: str, options: ReadOptions) -> None:
        text = head.lstrip("\ufeff \t\r\n")
        if "\0" in text:
            raise DataError(
                f"{self.file.path} is not UTF-8 text. If it is Unicode text, pass --encoding utf-16."
            )
        self._is_array = text.startswith("[")
        if self._is_array:
            self.max_splits, records = 1, self._array(self.file.text_chunks(self.encoding, BLOCK_BYTES))
        else:
            lines = (self.file.text(self.encoding) if options.every_row else text).lstrip("\ufeff").encode()
            records = [record for record in map(_record, lines.splitlines()) if record is not None]
        if not records:
            first = text[:SHOWN_CHARACTERS].partition("\n")[0]
            fault = f"does not have one JSON object on each line: {first}" if text else "is empty"
            raise DataError(f"{self.file.path} {fault}. Export it again as JSON Lines.")
        rows = list(map(_fields, records))
        names = dict.fromkeys(name for row in rows for name in row)
        parents = {name[:at] for name in names for at, letter in enumerate(name) if letter == "."}
        self.names = tuple(name for name in names if name not in parents)  # a parent may be null in some rows
        self.first_rows = {
            name: [_text(row.get(name)) or "" for row in rows[:FIRST_ROWS]] for name in self.names
        }
        self._types = {name: _arrow_type(row.get(name) for row in rows[:1000]) for name in self.names}
        # Arrow would take a key with a dot for a nested field.
        self._types |= dict.fromkeys(key for record in records[:FIRST_ROWS] for key in record if "." in key)

    def parse(self, chunks: Iterable[bytes], columns: Sequence[str], from_start: bool) -> Iterator[RowBatch]:
        if self._is_array:
            yield RowBatch(_text_table(self._array(chunks), columns))
            return
        for block in self._whole_rows(chunks):
            block = block.removeprefix(BYTE_ORDER_MARK)
            if (table := self._parse_typed(block, columns)) is None:
                batch = self._parse_lines(block, columns)
            else:
                batch = RowBatch(table, (), partial(_lines, block))
            batch.late_columns = partial(self._late_fields, block)
            yield batch

    def look_further(self, name: str) -> None:
        if self._is_array or self.file.spark_key is not None:
            return
        for block in self._whole_rows(self.file.text_chunks(self.encoding, BLOCK_BYTES)):
            for found, value in self._late_fields(block, {name_key(name.rpartition(".")[2])}).items():
                if name_key(found) == name_key(name):
                    self.names += (found,)
                    self.first_rows = {**self.first_rows, found: [""]}
                    self._types[found] = None if "." in found else _arrow_type([value])
                    return

    def _late_fields(self, block: bytes, keys: Collection[str]) -> Record:
        """The fields that `names` lacks, from the first line of `block` that has each of these keys.

        A regular expression finds those lines in far less time than it takes to parse every field.
        """
        known = {name_key(part) for name in self.names for part in name.split(".")}
        patterns = {rf'(?i)["._]{"[ _.-]?".join(key)}"\s*:' for key in keys if key not in known}
        text = pa.array([block], pa.large_binary())
        fields: Record = {}
        if patterns and pc.match_substring_regex(text, "|".join(patterns))[0].as_py():
            for pattern in patterns:
                if (at := pc.find_substring_regex(text, pattern)[0].as_py()) >= 0:
                    line = block[self._last_row_end(block[:at]) :].splitlines()[0]
                    fields |= _fields(_record(line) or {})
        return {name: value for name, value in fields.items() if name not in self.names}

    def _last_row_end(self, text: bytes) -> int:
        return max(text.rfind(b"\n"), text.rfind(b"\r")) + 1

    def _parse_typed(self, block: bytes, columns: Sequence[str]) -> pa.Table | None:
        if not all(self._types[name] for name in columns):
            return None
        schema = pa.schema(_nested({name: self._types[name] for name in columns}))
        try:
            table = pa.json.read_json(
                pa.py_buffer(block),
                pa.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
                pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
            )
            if not block.isascii():
                block.decode()
        except (pa.ArrowInvalid, UnicodeDecodeError):
            return None
        return flattened(table)

    def _parse_lines(self, block: bytes, columns: Sequence[str]) -> RowBatch:
        records, texts, malformed = [], [], []
        for line in filter(bytes.strip, block.splitlines()):
            if (record := _record(line)) is None:
                reason = "the line is not a JSON object in UTF-8 (--encoding names another encoding)"
                malformed.append((reason, line.decode(errors="replace")))
            else:
                records.append(record)
                texts.append(line)
        return RowBatch(_text_table(records, columns), malformed, partial(_lines, b"\n".join(texts)))

    def _array(self, chunks: Iterable[bytes]) -> list[Record]:
        if self.file.size > LARGEST_ARRAY or (self.file.spark_key is not None and self.file.content is None):
            raise DataError(
                f"{self.file.path} is one JSON array, which is read only up to 256 MB, and not through "
                "Spark. Save it as JSON Lines."
            )
        try:
            records = json.loads(b"".join(chunks))
        except (ValueError, RecursionError) as error:
            raise DataError(f"{self.file.path} is not valid JSON: {error}") from None
        if not all(isinstance(record, dict) for record in records):
            raise DataError(f"{self.file.path} must hold JSON objects, with a key for each column.")
        return records


def _record(line: bytes) -> Record | None:
    try:
        record = json.loads(line.decode())
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _fields(record: Record, prefix: str = "") -> Record:
    fields: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields |= _fields(value, f"{prefix}{key}.")
        else:
            fields[prefix + key] = value
    return fields


def _text(value: Any) -> str | None:
    if isinstance(value, str):  # an escape may stand for half of a character
        return value if value.isascii() else value.encode(errors="replace").decode()
    return None if value is None or value != value else json.dumps(value)


def _text_table(records: list[Record], columns: Sequence[str]) -> pa.Table:
    rows = list(map(_fields, records)) if any("." in name for name in columns) else records
    return pa.table({name: pa.array([_text(row.get(name)) for row in rows], pa.string()) for name in columns})


def _arrow_type(values: Iterable[Any]) -> pa.DataType | None:
    kinds = {type(value) for value in values if value is not None} or {str}
    return ARROW_TYPES.get((float,) if kinds == {int, float} else tuple(kinds))


def _nested(types: dict[str, pa.DataType]) -> dict[str, pa.DataType]:
    """{"user.id": string} as {"user": struct<id: string>}."""
    parents = dict.fromkeys(name.partition(".")[0] for name in types)
    return {
        parent: types.get(parent)
        or pa.struct(
            _nested({n.partition(".")[2]: t for n, t in types.items() if n.startswith(f"{parent}.")})
        )
        for parent in parents
    }


def _lines(block: bytes, rows: Sequence[int]) -> list[str]:
    lines = list(filter(bytes.strip, block.splitlines()))
    return [lines[min(row, len(lines) - 1)].decode() for row in rows]
