"""Publish hand-made tables, with no Spark."""

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from recsys_spark.engine.spark_filesystems import DataFrameFileSystem, HadoopFileSystem
from recsys_spark.settings.output import OutputSettings
from recsys_spark.store.folders import Folder
from recsys_spark.store.publish import RunSource, new_run
from recsys_spark.store.runs import current_run

NEIGHBOR_SCHEMA = pa.schema(
    {
        "item_id": pa.int64(),
        "neighbor_id": pa.int64(),
        "rank": pa.int32(),
        "score": pa.float64(),
        "support": pa.int32(),
    }
)


SPARK_FOLDERS = {
    "hadoop": lambda spark, uri: Folder(uri, HadoopFileSystem(spark, uri)),
    "dataframes": lambda spark, uri: Folder(uri, DataFrameFileSystem(spark)),
}


class TableRows:
    """Stands in for a job's `LazyTable`."""

    def __init__(self, table, row_group=3):
        self.table, self.row_group = table, row_group

    def write(self, destination):
        filesystem = destination.filesystem or fs.LocalFileSystem()
        folder = destination.path or destination.uri.removeprefix("file:")
        filesystem.create_dir(folder)
        pq.write_table(
            self.table,
            f"{folder}/part-00000.parquet",
            filesystem=filesystem,
            row_group_size=self.row_group,
            write_page_checksum=True,
        )
        return self.table.num_rows


def origin(fingerprint="monday", data="/data/ratings.csv", simulated=False):
    return {"ratings": {"data": data, "fingerprint": fingerprint, "simulated": simulated}, "catalog": None}


def items(titles=("A", "B", "C"), **columns):
    """Ids count from 1, and the first title is the most rated."""
    counts = list(range(10 * len(titles), 0, -10))
    usual = {"item_id": list(range(1, len(titles) + 1)), "title": list(titles), "rating_count": counts}
    return pa.table(usual | columns)


def neighbors(lists):
    """From {item: [neighbor, ...]}. The score at rank r is 1 / (1 + r)."""
    rows = [
        {"item_id": item, "neighbor_id": other, "rank": rank, "score": 1 / (1 + rank), "support": 5}
        for item, others in sorted(lists.items())
        for rank, other in enumerate(others, 1)
    ]
    return pa.Table.from_pylist(rows, None if rows else NEIGHBOR_SCHEMA)


def publish(
    out,
    tables,
    source=None,
    figures=(),
    depends_on=None,
    about=None,
    job="neighbors",
    row_group=3,
    **settings,
):
    with new_run(
        None, OutputSettings(out=str(out), **settings), job, RunSource(source or origin(), current_run(out))
    ) as run:
        run.figures.update(figures)
        for name, table in ({"items": items()} | tables).items():
            run.write(name, TableRows(table, row_group), (depends_on or {}).get(name, ()), about)
    return run.published
