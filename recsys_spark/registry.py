"""The measures, recommenders and file formats, by the names that options use.

To add one, write its module and give it a line here; CONTRIBUTING.md has an example of each. They are named
in text and imported on first use, so that `--help` and look-ups load neither Numba nor Spark.
"""

from pkgutil import resolve_name
from typing import Any

MEASURES = {
    "cosine": "similarity.measures.cosine:COSINE",
    "pearson": "similarity.measures.pearson:PEARSON",
    "euclidean": "similarity.measures.euclidean:EUCLIDEAN",
    "adjusted-cosine": "similarity.measures.cosine:ADJUSTED_COSINE",
    "jaccard": "similarity.measures.jaccard:JACCARD",
    "lift": "similarity.measures.lift:LIFT",
    "llr": "similarity.measures.llr:LLR",
    "rp3beta": "similarity.measures.rp3beta:RP3BETA",
}

ALGORITHMS = {
    "blend": "algorithms.blend:Blend",
    "ease": "algorithms.ease:Ease",
    "item-knn": "algorithms.item_knn:ItemKnn",
    "user-knn": "algorithms.user_knn:UserKnn",
    "als": "algorithms.als:Als",
    "popular": "algorithms.popular:Popular",
}

# A format has the name that Spark's reader has for it, then its class and its files' suffixes.
FORMATS = {
    "csv": ("inputs.formats.delimited:DelimitedReader", ".csv .tsv .txt .dat .data .item .inter"),
    "json": ("inputs.formats.json_lines:JsonLinesReader", ".jsonl .ndjson .json"),
    "parquet": ("inputs.formats.parquet:ParquetReader", ".parquet .pq"),
}


def load(entry: str) -> Any:
    return resolve_name(f"recsys_spark.{entry}")
