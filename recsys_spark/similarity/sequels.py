"""Each item's direct sequel, told from titles and years."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.matrix import ragged
from recsys_spark.matrix.item_weights import ItemWeights

BRACKETS_AND_ARTICLES = r" \(.*|^(the|an?) |, (the|an?)\b"
INSTALMENT = r"(:| - |,? (part |vol\.? |chapter )?(\d+|[ivx]{2,})\b).*"  # "Jaws 2", "Alien: Covenant"

# Any other longer title, such as "The Matrix Reloaded", must be among so many neighbors, and have this share
# of the first item's ratings. That leaves out imitations, such as "Alien Contamination".
CLOSEST, LEAST_SHARE = 3, 0.05


def direct_sequels(items: pa.Table, by_content: ItemWeights) -> np.ndarray:
    """For each item, the first later one among its neighbors whose title continues its own, or -1."""
    years = items["year"].cast(pa.float64()).to_numpy()
    titles = pc.utf8_lower(items["title"].combine_chunks().fill_null(""))
    names = pc.replace_substring_regex(titles, BRACKETS_AND_ARTICLES, "")
    stems = pc.replace_substring_regex(names, INSTALMENT, "")
    series, is_instalment = stems.dictionary_encode().indices.to_numpy(), np.array(pc.not_equal(names, stems))

    xs, ys = ragged.row_of(by_content.indptr), by_content.target
    continues = (series[xs] == series[ys]) & is_instalment[ys]
    counts = items["rating_count"].to_numpy()
    is_known = counts[ys] >= LEAST_SHARE * counts[xs]
    closest = np.flatnonzero((ragged.position_in_row(by_content.indptr) < CLOSEST) & is_known)
    pairs = zip(stems.take(xs[closest]).to_pylist(), names.take(ys[closest]).to_pylist(), strict=True)
    continues[closest] |= np.array([name.startswith(f"{stem} ") for stem, name in pairs], bool)

    xs, ys = xs[continues], ys[continues]
    is_later = years[ys] > years[xs]
    xs, ys = xs[is_later], ys[is_later]
    order = np.argsort(years[ys], kind="stable")
    owners, first = np.unique(xs[order], return_index=True)
    sequels = np.full(len(items), -1, np.int32)
    sequels[owners] = ys[order][first]
    return sequels
