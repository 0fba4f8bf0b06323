"""Files of item ids, for --exclude and --only."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recsys_spark.engine.storage import local_path
from recsys_spark.inputs import locate
from recsys_spark.inputs.catalog_columns import CATALOG_NAMES
from recsys_spark.inputs.catalog_files import read_tables
from recsys_spark.inputs.cells import one_array, text_ids
from recsys_spark.inputs.columns import usual_columns
from recsys_spark.inputs.files import File, local_files
from recsys_spark.inputs.formats.base import FIRST_ROWS
from recsys_spark.inputs.formats.dialect import find_dialect, split_rows, text_lines

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_ID_NAMES = CATALOG_NAMES["id"]


def id_files(spark: SparkSession | None, path: str, option: str) -> list[File]:
    here = local_path(path)
    return local_files(here) if here.is_file() else locate.locate(spark, path, option).files


def read_ids(spark: SparkSession | None, path: str, option: str) -> list[str]:
    """Item ids: one on each line, or the id column of a table. An empty file lists none."""
    ids: list[str] = []
    for file in id_files(spark, path, option):
        if file.format in ("csv", None):
            ids += _listed_ids(text_lines(file.fetched(spark).text(), file.path), file.path)
            continue
        for table in read_tables(spark, file, (), None):
            column = usual_columns(table.column_names, _ID_NAMES) or table.column_names
            ids += text_ids(one_array(table[column[0]])).drop_null().to_pylist()
    return ids


def _listed_ids(lines: list[str], file: str) -> list[str]:
    if not "".join(lines).strip():
        return []
    dialect, _ = find_dialect("".join(lines[:FIRST_ROWS]), file, " ".join(_ID_NAMES).split(), header="yes")
    id_columns = usual_columns(dialect.names, _ID_NAMES)
    if not id_columns:  # an id may hold spaces and commas
        return [line.strip().strip('"') for line in lines if line.strip()]
    position = dialect.names.index(id_columns[0])
    rows = split_rows(lines[dialect.skip_lines :], dialect.separator)
    return [row[position] for _, row in rows if len(row) > position and row[position]]
