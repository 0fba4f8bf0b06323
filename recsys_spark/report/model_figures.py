"""What the report says about a built model: coverage, a few lists, and how it was evaluated."""

import numpy as np
import pyarrow.compute as pc

from recsys_spark.lookup.model import Model
from recsys_spark.report.distributions import Figures
from recsys_spark.store.runs import StoredRun

SAMPLE_LENGTH = 6
# From the most rated item down to the median one: popular items' lists alone would flatter any model.
SAMPLE_DEPTHS = (0, 0.005, 0.02, 0.08, 0.2, 0.5)


def model_figures(run: StoredRun) -> Figures:
    model = Model(run)
    return {
        "run": run.manifest.number,
        "coverage": {by: _coverage(model, table.name) for by, table in model.neighbor_tables.items()},
        "samples": _samples(model) if model.neighbor_tables else [],
        "evaluation": _evaluation(run) if run.has("evaluation") else None,
    }


def _coverage(model: Model, name: str) -> Figures:
    entry = model.run.manifest.tables[name]
    listed = np.zeros(len(model.index), bool)
    for batch in model.run.batches(name, 1 << 20, ["neighbor_id"]):
        listed[pc.index_in(batch[0].unique(), value_set=model.index.ids).to_numpy()] = True
    return {
        "with_list": (entry.lists or 0) / len(listed),
        "in_a_list": float(listed.mean()),
        "mean_length": entry.rows / entry.lists if entry.lists else None,
    }


def _samples(model: Model) -> list[Figures]:
    by, table = next(iter(model.neighbor_tables.items()))
    n_rated = np.count_nonzero(model.index.counts)
    items = map(model.index.describe, sorted({int(depth * n_rated) for depth in SAMPLE_DEPTHS}))
    return [
        {
            **item,
            "by": by,
            "table": table.name,
            "neighbors": model.similar_rows(item["item_id"], SAMPLE_LENGTH),
        }
        for item in items
    ]


def _evaluation(run: StoredRun) -> Figures:
    rows = run.read("evaluation").to_pylist()
    results = [{key: value for key, value in row.items() if value is not None} for row in rows]
    return {**run.manifest.tables["evaluation"].about, "results": results}
