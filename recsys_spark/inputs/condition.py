"""The type that `--where` needs for each text column, so that Spark can run the condition as written.

Left as text, `price > 0` would make Spark cast 0.5 to an integer: an error in ANSI mode, and a lost row
otherwise. The first cells cannot settle the type, since invoice numbers may turn into C536379 after a million
rows. So Spark's analyzer is asked which types the condition accepts.
"""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import groupby
from typing import TYPE_CHECKING

from recsys_spark.errors import DataError
from recsys_spark.inputs.formats.base import FirstRows
from recsys_spark.inputs.spark_files import analyzed, explained, quoted
from recsys_spark.inputs.spelling import MISSING, is_number

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

LONG_INTEGER = r"-?[0-9]{16,19}"  # an id that a double would round


def mentioned(where: str, names: Sequence[str]) -> list[str]:
    """The columns that the condition may use."""
    return [name for name in names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", where, re.IGNORECASE)]


def with_structs(frame: DataFrame, where: str) -> DataFrame:
    """Nested fields are read as columns such as `user.id`. This nests them again for `user.id = 'x'`."""
    from pyspark.sql import functions as F

    def nested(names: list[str], depth: int) -> dict[str, Column]:
        groups = groupby(sorted(names), lambda name: name.split(".")[depth])
        return {key: column(list(group), depth) for key, group in groups}

    def column(names: list[str], depth: int) -> Column:
        if names[0].count(".") == depth:
            return F.col(quoted(names[0]))
        return F.struct(*(field.alias(key) for key, field in nested(names, depth + 1).items()))

    dotted = [name for name in mentioned(where, frame.columns) if "." in name and quoted(name) not in where]
    return frame.withColumns(nested(dotted, 0)) if dotted else frame


def column_types(where: str, frame: DataFrame, text: FirstRows, option: str = "--where") -> dict[str, str]:
    """string, boolean, double or bigint for each of the columns of `frame` whose first cells are `text`."""
    from pyspark.sql import functions as F

    def filtered(types: dict[str, str]) -> DataFrame:
        with explained(f"{option} {where!r} does not fit the columns {', '.join(frame.columns)}"):
            typed = frame.withColumns({name: F.lit(None).cast(kind) for name, kind in types.items()})
            return analyzed(with_structs(typed, where).where(where).selectExpr("1"))

    def accepts(types: dict[str, str]) -> bool:
        try:
            filtered(types)
        except DataError:
            return False
        return True

    any_type = dict.fromkeys(text, "void")
    numeric = {name: "double" for name, cells in text.items() if _are_numbers(cells[:20])}

    def needed_type(name: str) -> str:
        # Spark takes a timestamp wherever it takes text, but not where it wants a number or a boolean.
        if accepts(any_type | {name: "timestamp"}):
            others = any_type | numeric  # for price > cost
            if name not in numeric or accepts(others | {name: "timestamp"}) or not accepts(others):
                return "string"
        fits_double = name in numeric and accepts(any_type | {name: "double"})
        if not fits_double and accepts(any_type | {name: "boolean"}):
            return "boolean"
        return "bigint" if any(re.fullmatch(LONG_INTEGER, cell) for cell in text[name]) else "double"

    types = {name: needed_type(name) for name in text}
    as_numbers = [name for name, kind in types.items() if kind in ("double", "bigint")]
    _refuse_mixed_use(filtered(types), as_numbers, option)
    return types


def with_types(frame: DataFrame, where: str, types: dict[str, str]) -> DataFrame:
    """The frame on which the condition can run, given its `column_types`."""
    from pyspark.sql import functions as F

    casts = {name: F.expr(f"try_cast({quoted(name)} AS {kind})") for name, kind in types.items()}
    return with_structs(frame.withColumns(casts), where)


def _are_numbers(cells: Sequence[str]) -> bool:
    return bool(cells) and all(is_number(cell) or cell in MISSING for cell in cells)


def _refuse_mixed_use(filtered: DataFrame, numeric: list[str], option: str) -> None:
    """In `code > 100 OR code LIKE 'C%'`, the text of a column that has become numbers would be lost."""
    with redirect_stdout(io.StringIO()) as printed:
        filtered.explain(extended=True)
    plan = printed.getvalue()
    for name in numeric:
        column = rf"(?<!\w){re.escape(name)}#\d+L?"
        literals = re.findall(rf"{column}(?: as \w+\))? \S+ \(?cast\(([^#()]*) as \w+\)", plan, re.IGNORECASE)
        if re.search(rf"cast\({column} as string", plan, re.IGNORECASE) or not all(map(is_number, literals)):
            raise DataError(
                f"{option} uses {name} both as a number and as text. "
                f"Write try_cast({quoted(name)} AS double) where you mean the number."
            )
