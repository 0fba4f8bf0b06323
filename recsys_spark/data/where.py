"""`--where`: Spark evaluates the condition, and the validator counts the rows that fail it.

A file's cells are text, and Spark compares text with `0` as an integer: 0.5 > 0 is then false, or an
error in ANSI mode. So a column is cast to a number wherever the condition uses it as one.
"""

from __future__ import annotations

import pickle
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.data.cells import integer_ids, numbers, one_array, trimmed
from recsys_spark.data.columns import find_column
from recsys_spark.data.parts import Part
from recsys_spark.data.routes import Route, quoted, runs
from recsys_spark.data.spark_files import explained
from recsys_spark.data.times import TimeReader
from recsys_spark.data.validate import PASSES, RawRows
from recsys_spark.engine.exchange import Batches, as_frame
from recsys_spark.errors import DataError

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`(?:[^`]|``)*`|-?\.?\d[\w.]*|\w+|[<>=!]+|\s+|.""", re.DOTALL
)
_ORDERING = ("<", "<=", ">", ">=")
_COMPARING = (*_ORDERING, "=", "==", "!=", "<>", "<=>", "between", "in")
_ARITHMETIC = ("+", "-", "*", "/", "%")
_NUMBER = "_number_"  # before a column's name: its cells as numbers
_OWN = "own:"  # before a column's name, as a role


class Condition:
    """`sql` is the condition, with `_number_x` wherever it uses the text column x as a number."""

    def __init__(self, where: str, text_columns: Sequence[str], numeric: Collection[str]) -> None:
        self.where = where
        self.mentioned: dict[str, bool] = {}  # whether each column is ever used as a number
        self._columns = {name.lower(): name for name in text_columns}
        self._numeric = numeric
        tokens = _TOKEN.findall(where)
        solid = [i for i, token in enumerate(tokens) if not token.isspace()]
        words = [tokens[i].lower() for i in solid]
        for position, index in enumerate(solid):
            name = self._column(words[position])
            if name is not None and words[position + 1 : position + 2] != ["("]:
                sides = words[position + 1 :], words[:position][::-1]
                is_number = any(self._is_numeric_use(name, side) for side in sides)
                self.mentioned[name] = self.mentioned.get(name, False) or is_number
                if is_number:
                    tokens[index] = quoted(_NUMBER + name)
                elif all(map(_ends_a_clause, sides)):
                    tokens[index] = f"try_cast({quoted(name)} AS boolean)"
        self.sql = "".join(tokens)

    def passes(self, frame: DataFrame, names: Sequence[str]) -> Column:
        """The condition as a column of `frame`, once Spark has accepted it."""
        from pyspark.sql import functions

        with explained(f"--where {self.where!r} does not fit the columns {', '.join(names)}"):
            # Spark Connect analyzes a plan only when asked for a schema that it does not know yet.
            frame.where(self.sql).selectExpr("1").schema  # noqa: B018
        return functions.expr(self.sql).alias(PASSES)

    def _column(self, word: str) -> str | None:
        return None if word[0].isdigit() else self._columns.get(word.strip("`").replace("``", "`"))

    def _is_numeric_use(self, name: str, side: list[str]) -> bool:
        operator, operand, *_ = *(word for word in side[:5] if word not in ("not", "(")), "", ""
        if operator in _ARITHMETIC or re.match(r"-\.?\d", operator):
            return name in self._numeric
        if operator in _COMPARING and re.match(r"-?\.?\d", operand):
            return True
        return operator in _ORDERING and name in self._numeric and operand[:1] not in "'\""


def _ends_a_clause(side: list[str]) -> bool:
    words = [word for word in side if word not in ("not", "(", ")")]
    return not words or (words[0] in ("and", "or") and words[2:3] != ["between"])


def filtered_frame(frame: DataFrame, where: str, numeric: Collection[str]) -> tuple[DataFrame, Column]:
    """A table with the columns that the condition needs, and the condition."""
    names = frame.columns
    condition = Condition(where, [name for name, kind in frame.dtypes if kind == "string"], numeric)
    casts = [
        f"try_cast({quoted(name)} AS double) AS {quoted(_NUMBER + name)}"
        for name, is_number in condition.mentioned.items()
        if is_number
    ]
    frame = frame.selectExpr("*", *casts)
    return frame, condition.passes(frame, names)


def with_mentioned(parts: Sequence[Part], condition: Condition) -> list[Part]:
    """The parts, set to read the condition's columns too."""
    widened = []
    for part in parts:
        own = {_OWN + name: find_column(part.names, name) for name in condition.mentioned}
        if missing := [role.removeprefix(_OWN) for role, name in own.items() if name is None]:
            raise DataError(f"--where uses {', '.join(missing)}, which {part.reading.name} lacks.")
        columns = part.reading.columns | {role: name for role, name in own.items() if name}
        widened.append(replace(part, reading=replace(part.reading, columns=columns)))
    return widened


def filtered_files(
    spark: SparkSession, route: Route, parts: Sequence[Part], condition: Condition, date_order: str
) -> Route:
    """Pass the rows of `route`, which reads `with_mentioned(parts)`, through Spark for the condition."""
    readings = [part.reading for part in parts]
    index_of = {reading.name: index for index, reading in enumerate(readings)}
    roles = list(dict.fromkeys(role for reading in readings for role in reading.columns))
    fields = {"_part": "bigint", "_trouble": "binary"} | {f"_{role}": "string" for role in roles}
    for name, is_number in condition.mentioned.items():
        fields |= {name: "string"} | ({_NUMBER + name: "double"} if is_number else {})
    types = {"bigint": pa.int64(), "binary": pa.binary(), "string": pa.string(), "double": pa.float64()}
    schema = pa.schema({name: types[kind] for name, kind in fields.items()})
    read_raw, mentioned = route.read, condition.mentioned

    def batch_of(index: int, n_rows: int, columns: dict[str, pa.Array]) -> pa.RecordBatch:
        columns = columns | {"_part": pa.repeat(index, n_rows)}
        return pa.record_batch([columns.get(f.name, pa.nulls(n_rows, f.type)) for f in schema], schema=schema)

    def to_spark(batches: Batches) -> Batches:
        # Ragged rows and errors travel as rows, so that the validator reports them as it always does.
        try:
            for raw in read_raw(batches):
                index = index_of[raw.reading.name]
                yield batch_of(index, len(raw.table), _as_text(raw, mentioned, date_order))
                if raw.ragged:
                    yield batch_of(index, 1, {"_trouble": pa.array([pickle.dumps(raw.ragged)])})
        except DataError as error:
            yield batch_of(0, 1, {"_trouble": pa.array([pickle.dumps(error)])})

    def from_spark(batches: Batches) -> Iterator[RawRows]:
        for (index,), batch in runs(batches, ["_part"]):
            reading, ragged = readings[index], []
            for trouble in map(pickle.loads, batch["_trouble"].drop_null().to_pylist()):
                if isinstance(trouble, DataError):
                    raise trouble
                ragged += trouble
            rows = batch.filter(batch["_trouble"].is_null())
            columns = {role: rows[f"_{role}"] for role in reading.columns}
            yield RawRows(reading, pa.table(columns | {PASSES: rows[PASSES]}), ragged)

    frame = as_frame(spark, route.partitions).mapInArrow(
        to_spark, ", ".join(f"{quoted(name)} {kind}" for name, kind in fields.items())
    )
    passes = condition.passes(frame, parts[0].names)
    return Route(
        frame.select("_part", "_trouble", *(f"_{role}" for role in roles), passes), from_spark, route.n_tasks
    )


def _as_text(raw: RawRows, mentioned: dict[str, bool], date_order: str) -> dict[str, pa.Array]:
    reading = raw.reading
    text = {role: _text(one_array(raw.table[role])) for role in raw.table.column_names}
    columns = {f"_{role}": column for role, column in text.items()}
    for name, is_number in mentioned.items():
        own = columns[name] = trimmed(text[_OWN + name])
        if is_number:
            values = numbers(own, reading.decimal or "point")
            columns[_NUMBER + name] = pc.if_else(pc.is_nan(values), None, values)  # NaN > 0 in Spark
        elif reading.columns[_OWN + name] == reading.columns.get("time"):
            # However they were written, times then compare with '2024-01-31'.
            times = TimeReader(date_order).milliseconds(own, reading.time_format).cast(pa.timestamp("ms"))
            written = times.cast(pa.timestamp("s"), safe=False).cast(pa.string())
            columns[name] = pc.replace_substring(written, " 00:00:00", "")
    return columns


def _text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):  # Arrow would write a long id with an exponent
        integers = integer_ids(column)
        column = column if integers is None else integers
    return column.cast(pa.string())
