"""Local mode's exchange with its tasks run in this process, for tests that need no Spark."""

import pyarrow as pa

from recsys_spark.engine.local_exchange import LocalExchange
from recsys_spark.matrix.pack import pack_pieces, to_pieces
from recsys_spark.settings.runtime import RuntimeSettings


class InProcessExchange(LocalExchange):
    nanoseconds_per_byte = 0

    def __init__(self, cores=1, task_memory=2**30):
        super().__init__(None, RuntimeSettings())
        self.cores, self.task_memory = cores, task_memory

    def _launch(self, partitions, run):
        return [run(iter(pa.table({"id": [index]}).to_batches())) for index in range(partitions)]


def collected(table):
    """A LazyTable's rows, as dictionaries."""
    expand, schema = table.expand, table.schema
    parts = table.exchange.run("", table.source, lambda i, blocks: ((0, part) for part in expand(i, blocks)))
    return [row for part in parts.collect() for row in part.cast(schema).to_pylist()]


def packed_rows(rows, n_slices=1, exchange=None, **sizes):
    """From (user, item, rating[, time]) tuples, which arrive in two tables."""
    exchange = exchange or InProcessExchange(**sizes)
    columns = [pa.array(column) for column in zip(*rows, strict=True)]
    columns[2] = columns[2].cast(pa.float64())
    table = pa.table(columns, names=["user_id", "item_id", "rating", "timestamp"][: len(columns)])
    halves = table[: len(rows) // 2], table[len(rows) // 2 :]
    return pack_pieces(exchange, exchange.put(to_pieces(0, halves, n_slices)), n_slices)
