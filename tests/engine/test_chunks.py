from unittest.mock import patch

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from recsys_spark.engine import chunks


@given(
    blocks=st.lists(st.tuples(st.integers(-2, 3), st.binary(max_size=120)), min_size=1, max_size=6),
    batch_rows=st.integers(1, 9),
    binary=st.sampled_from([pa.binary(), pa.large_binary()]),
)
def test_blocks_survive_any_cut_into_batches(blocks, batch_rows, binary):
    with patch.multiple(chunks, CHUNK_BYTES=8, CHUNKS_PER_BATCH=3):
        rows = pa.Table.from_batches(chunks.to_chunks(5, blocks)).combine_chunks()
    assert rows["position"].to_pylist() == list(range(len(rows)))
    rows = rows.set_column(4, "chunk", rows["chunk"].cast(binary)).append_column("task", rows["writer"])
    joined = chunks.from_chunks(rows.to_batches(batch_rows))
    assert [(task, list(of_task)) for task, of_task in joined] == [(5, blocks)]
