"""One table as one file, streamed a batch at a time."""

import json
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from recsys_spark.engine.versions import page_checksums
from recsys_spark.store.folders import explained, replacing
from recsys_spark.store.outputs import id_files_of, refuse_to_replace
from recsys_spark.store.runs import StoredRun

Batches = Iterable[pa.RecordBatch]


def export(run: StoredRun, name: str, target: Path) -> None:
    """`target` is replaced only once the new file is whole."""
    write = WRITERS[target.suffix.lower()]
    refuse_to_replace(str(target), run.manifest.origin, id_files_of(run.manifest))
    schema = run.schema(name)
    with explained("write", target), replacing(target) as draft, draft.open("wb") as file:
        write(pa.PythonFile(file), schema, run.batches(name, 2**17))


def _write_parquet(file: pa.NativeFile, schema: pa.Schema, batches: Batches) -> None:
    with pq.ParquetWriter(file, schema, **page_checksums("write_page_checksum")) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _write_jsonl(file: pa.NativeFile, schema: pa.Schema, batches: Batches) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for batch in batches:
        file.write("".join(f"{encode(row)}\n" for row in batch.to_pylist()).encode())


def _write_csv(file: pa.NativeFile, schema: pa.Schema, batches: Batches) -> None:
    def as_cells(rows: pa.Table) -> pa.Table:
        return pa.table([_cells(column) for column in rows.columns], names=schema.names)

    with pyarrow.csv.CSVWriter(file, as_cells(schema.empty_table()).schema) as writer:
        for batch in batches:
            writer.write_table(as_cells(pa.Table.from_batches([batch])))


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), "|")
    if pa.types.is_string(column.type):
        # A spreadsheet runs text that starts like a formula, quoted or not. An apostrophe keeps it text.
        column = pc.replace_substring_regex(column, r"(?s)^([=+\-@\t\r].*)$", r"'\1")
    return column


WRITERS = {".parquet": _write_parquet, ".csv": _write_csv, ".jsonl": _write_jsonl}
