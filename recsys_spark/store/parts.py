"""A table's Parquet files, opened with their checksums verified.

Parquet has a checksum for each page, and none for the footer, whose statistics steer look-ups. The manifest
holds that one.
"""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from recsys_spark import hints
from recsys_spark.engine.versions import page_checksums
from recsys_spark.errors import ModelError

TRAILER = 8  # bytes at the end of a file: the footer's length, and "PAR1"


def footer_checksum(source: pa.NativeFile) -> list[int]:
    """The footer's length with the trailer, and its CRC-32."""
    length = TRAILER + int.from_bytes(_tail(source, TRAILER)[:4], "little")
    return [length, zlib.crc32(_tail(source, length))]


def open_part(source: pa.NativeFile, footer: list[int] | None) -> pq.ParquetFile:
    if footer and zlib.crc32(_tail(source, footer[0])) != footer[1]:
        raise OSError("a file's footer does not match its checksum")
    # Buffering ahead would hold a whole file in memory while it is read in batches.
    return pq.ParquetFile(source, pre_buffer=False, **page_checksums("page_checksum_verification"))


def batches_of(
    part: pq.ParquetFile, size: int, columns: Sequence[str] | None = None
) -> Iterator[pa.RecordBatch]:
    n_rows = 0
    for batch in part.iter_batches(size, columns=columns):
        n_rows += len(batch)
        yield batch
    check_length(n_rows, part.metadata.num_rows)


def check_length(found: int, expected: int) -> None:
    """A page's header, which holds its number of rows, is outside its checksum."""
    if found != expected:
        raise OSError(f"{found:,} rows were read where {expected:,} were written")


@contextmanager
def reading(table: str, model_uri: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise ModelError(
            f"Cannot read the table {table} of {model_uri}: {' '.join(str(error).split()).rstrip('.')}. "
            f"If it is damaged, build again or go back with `{hints.command('rollback', model=model_uri)}`."
        ) from error


def _tail(source: pa.NativeFile, length: int) -> bytes:
    return source.read_at(min(length, source.size()), max(source.size() - length, 0))
