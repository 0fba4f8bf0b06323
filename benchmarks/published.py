"""`build` and `recommend-all` with no options on published splits, scored as in the papers."""

import numpy as np
import pandas as pd

from benchmarks.real_data import data_folder, tables_of
from recsys_spark.engine.session import spark_session

PAPERS = {
    "gowalla": "EASE .177 / .147; LightGCN .182 / .155; BSPM .192 / .160 (BARS)",
    "amazon-beauty": "BSARec .101 / .061",
}


def read_sequences(name: str) -> pd.DataFrame:
    """A line is a user and then that user's items."""
    lines = [list(map(int, line.split())) for line in (data_folder() / name).read_text().splitlines()]
    rows = pd.DataFrame({"user_id": [line[0] for line in lines], "item_id": [line[1:] for line in lines]})
    return rows.explode("item_id", ignore_index=True).dropna().astype(int)


def splits() -> dict[str, tuple[pd.DataFrame, pd.DataFrame, int]]:
    """The training part, the test part, and the length of a list."""
    beauty = read_sequences("amazon-beauty/sequences.txt")
    beauty["timestamp"] = 1_400_000_000 + 86_400 * beauty.groupby("user_id").cumcount()
    is_last = ~beauty.user_id.duplicated(keep="last")
    return {
        "gowalla": (read_sequences("gowalla/train.txt"), read_sequences("gowalla/test.txt"), 20),
        "amazon-beauty": (beauty[~is_last], beauty[is_last], 10),
    }


def recall_and_ndcg(lists: pd.DataFrame, test: pd.DataFrame, n: int) -> tuple[float, float]:
    hits = test.merge(lists, how="left", on=["user_id", "item_id"])
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits.user_id)
    best = np.cumsum(1 / np.log2(np.arange(n) + 2))[np.minimum(gains.size(), n) - 1]
    return (gains.count() / gains.size()).mean(), (gains.sum() / best).mean()


def main() -> None:
    with spark_session():
        for name, (train, test, n) in splits().items():
            recall, ndcg = recall_and_ndcg(tables_of(train, n=n)["recommendations"], test, n)
            print(f"{name}, recall / nDCG at {n}: {recall:.4f} / {ndcg:.4f}. Published: {PAPERS[name]}")


if __name__ == "__main__":
    main()
