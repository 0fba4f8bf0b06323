"""`export` of 10M synthetic recommendations to PostgreSQL and Redis on loopback, as a whole process."""

import tempfile
from functools import partial

import numpy as np
import pyarrow as pa

from benchmarks.timing import RECSYS_SPARK, peak_memory, process, seconds
from recsys_spark.engine.tables import ROWS_PER_GROUP
from tests.export.databases import postgres_server, redis_server
from tests.store.published import publish

N_USERS, N_ITEMS, LENGTH = 1_000_000, 50_000, 10


def recommendations() -> pa.Table:
    random, n_rows = np.random.default_rng(0), N_USERS * LENGTH
    reasons = pa.array([f"because you liked PRODUCT NUMBER {item} IN RED" for item in range(N_ITEMS)])
    return pa.table(
        {
            "user_id": np.arange(N_USERS).repeat(LENGTH),
            "item_id": pa.array(random.integers(N_ITEMS, size=n_rows)).cast(pa.string()),
            "rank": np.tile(np.arange(1, LENGTH + 1, dtype=np.int32), N_USERS),
            "score": random.random(n_rows),
            "reason": reasons.take(random.integers(N_ITEMS, size=n_rows)),
        }
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as model:
        publish(model, {"recommendations": recommendations()}, row_group=ROWS_PER_GROUP)
        for name, server in (("PostgreSQL", postgres_server), ("Redis", redis_server)):
            with server() as url, peak_memory(name):
                export = partial(
                    process, RECSYS_SPARK, "export", "recommendations", "--to", url, "--model", model
                )
                print(f"{name}: {seconds(export):.1f} s; replacing it, {seconds(export):.1f} s", flush=True)


if __name__ == "__main__":
    main()
