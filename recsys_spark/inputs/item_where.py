"""`--item-where`: Spark runs the condition on the catalog, whose rows the driver holds."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.exchange import Exchange
from recsys_spark.engine.tables import DriverTable
from recsys_spark.inputs.catalog import Catalog
from recsys_spark.inputs.cells import is_text, numbers, one_array, trimmed
from recsys_spark.inputs.columns import find_column
from recsys_spark.inputs.condition import column_types, mentioned, with_types
from recsys_spark.inputs.formats.base import FIRST_ROWS
from recsys_spark.inputs.spark_files import data_errors_explained
from recsys_spark.inputs.spelling import decimal_mark

ROW = "_row"


def items_where(exchange: Exchange, condition: str, items: pa.Table, catalog: Catalog | None) -> np.ndarray:
    """A flag for each row of `items`. The condition sees the catalog's own columns, and those of `items`."""
    columns = _columns(items, catalog)
    used = {name: _for_spark(columns[name]) for name in mentioned(condition, list(columns))}
    head = {
        name: column.drop_null()[:FIRST_ROWS].to_pylist()
        for name, column in used.items()
        if is_text(column.type)
    }
    # The other columns are there only so that an error names them.
    unused = {name: pa.nulls(len(items), pa.bool_()) for name in columns}
    types = column_types(
        condition, DriverTable(exchange, pa.table(unused | used)[:1]).to_frame(), head, "--item-where"
    )
    for name in (name for name, kind in types.items() if kind == "double"):
        values = numbers(used[name], decimal_mark(head[name]))
        used[name] = pc.if_else(pc.is_nan(values), None, values)  # NaN > 0 in Spark
    frame = DriverTable(exchange, pa.table(used | {ROW: np.arange(len(items))})).to_frame()
    passing = with_types(frame, condition, types).where(condition).selectExpr(f"collect_list({ROW})")
    with data_errors_explained("the catalog"):
        return np.isin(np.arange(len(items)), passing.collect()[0][0])


def _columns(items: pa.Table, catalog: Catalog | None) -> dict[str, pa.ChunkedArray]:
    """An item that the catalog lacks has nulls in its columns."""
    own = {}
    if catalog is not None:
        ids = (one_array(table["item_id"]).cast(pa.string()) for table in (items, catalog.table))
        rows = catalog.as_read.take(pc.index_in(*ids))
        own = dict(zip(rows.column_names, rows.columns, strict=True))
    return own | {name: items[name] for name in items.column_names if find_column(list(own), name) is None}


def _for_spark(column: pa.ChunkedArray) -> pa.Array:
    """In one of the few types that every Spark takes. Dates become ISO text, which compares alike."""
    cells = one_array(column)
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        return cells.cast(pa.list_(pa.string()))
    if pa.types.is_floating(cells.type):
        return pc.if_else(pc.is_nan(cells), None, numbers(cells))
    if pa.types.is_integer(cells.type):
        return cells.cast(pa.int64())
    return cells if pa.types.is_boolean(cells.type) else trimmed(cells.cast(pa.string()))
