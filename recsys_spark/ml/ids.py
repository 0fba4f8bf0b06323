"""A DataFrame's ids, in the type that the model has them in."""

from __future__ import annotations

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, FractionalType, NullType, NumericType, StringType

from recsys_spark.errors import DataError
from recsys_spark.inputs.spark_files import quoted


def check_id_column(frame: DataFrame, name: str) -> DataType:
    if name not in frame.columns:
        raise DataError(f"The ids in {name} are nested. Select them into a column of their own.")
    kind = frame.schema[name].dataType
    if not isinstance(kind, NumericType | StringType | NullType):
        raise DataError(f"The ids in {name} are {kind.simpleString()}. Cast them to integers or strings.")
    return kind


def ids_as(frame: DataFrame, name: str, id_type: pa.DataType) -> Column:
    """Null for a value that cannot be such an id."""
    column, kind = F.col(quoted(name)), check_id_column(frame, name)
    integers = F.expr(f"try_cast({quoted(name)} AS bigint)")
    whole = F.when(integers == column, integers) if isinstance(kind, FractionalType) else integers
    if pa.types.is_integer(id_type):
        return whole
    text = F.regexp_replace(column.cast("string"), r"(?U)^\s+|\s+$", "")
    return F.coalesce(whole.cast("string"), text) if isinstance(kind, FractionalType) else text
