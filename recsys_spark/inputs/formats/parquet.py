"""Parquet. A file is split by row groups, and a nested field is a column such as `user.id`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from recsys_spark.errors import DataError
from recsys_spark.inputs.cells import flattened
from recsys_spark.inputs.files import HEAD_BYTES, File
from recsys_spark.inputs.formats.base import (
    FIRST_ROWS,
    WHOLE_FILE,
    FileSplit,
    Reader,
    ReadOptions,
    RowBatch,
    first_rows_of,
)

BATCH_ROWS = 500_000


class ParquetReader(Reader):
    def __init__(self, file: File, options: ReadOptions) -> None:
        super().__init__(file, options)
        with self._explained(), ParquetFile(file.open(), buffer_size=HEAD_BYTES, pre_buffer=False) as opened:
            schema, metadata = flattened(opened.read_row_groups([])).schema, opened.metadata
            # List and time columns need no guessing, and converting a timestamp would import pandas.
            plain = [f.name for f in schema if not f.type.num_fields and not pa.types.is_temporal(f.type)]
            first = next(opened.iter_batches(FIRST_ROWS, columns=plain, use_threads=False), None)
        self.names = tuple(schema.names)
        self.first_rows = first_rows_of(
            flattened(pa.Table.from_batches([first])).to_pylist() if first else [], self.names
        )
        self.estimated_rows = metadata.num_rows
        self.max_splits = metadata.num_row_groups

    def read(self, columns: Sequence[str], split: FileSplit = WHOLE_FILE) -> Iterator[RowBatch]:
        with self._explained(), ParquetFile(self.file.open()) as opened:
            for group in range(*split.bounds(opened.num_row_groups)):
                for batch in opened.iter_batches(BATCH_ROWS, [group], list(columns), use_threads=False):
                    yield RowBatch(flattened(pa.Table.from_batches([batch])))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"{self.file.path} cannot be read as Parquet: {error}") from None
