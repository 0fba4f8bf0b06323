"""What the list options gain and cost on Online Retail: trained to May 2011, tested on June."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.quality import evaluate
from benchmarks.real_data import data_folder
from recsys_spark import Model
from recsys_spark.cli import run
from recsys_spark.engine.session import spark_session

KINDS = ["TISSUES", "JUMBO BAG", "LUNCH BAG", "CAKE CASES", "DOORMAT", "ALARM CLOCK", "METAL SIGN", "BUNTING"]


def most_of_a_kind(folder: Path) -> pd.Series:
    """For each customer."""
    stored = Model.open(folder).run
    lists = stored.read("recommendations").to_pandas().merge(stored.read("items").to_pandas(), on="item_id")
    kinds = pd.DataFrame({kind: lists.title.str.contains(kind) for kind in KINDS})
    return kinds.groupby(lists.user_id).sum().max(axis=1)


def main() -> None:
    rows = pd.read_parquet(data_folder() / "online-retail-half-year" / "invoices.parquet")
    rows = rows[rows.CustomerID.notna() & (rows.Quantity > 0)]
    train = rows[rows.InvoiceDate < "2011-06-01"]
    test = rows[(rows.InvoiceDate >= "2011-06-01") & rows.CustomerID.isin(train.CustomerID)]
    with spark_session(), tempfile.TemporaryDirectory() as scratch:
        earlier, later, model = (Path(scratch, name) for name in ("train.parquet", "test.parquet", "model"))
        train.to_parquet(earlier, index=False)
        test.to_parquet(later, index=False)
        run(["build", "--data", str(earlier), "--out", str(model)])
        for seen in ("exclude", "include"):
            for diversity in ("0", "0.5"):
                options = ["--seen", seen, "--diversity", diversity]
                figures = evaluate(earlier, ["--test", str(later), "--algorithms", "blend", *options])
                run(["recommend-all", "--out", str(model), *options])
                most = most_of_a_kind(model)
                print(
                    *options,
                    f"\nat most {most.max()} of a kind; over 4 for {(most > 4).sum()} of {len(most):,}",
                )
                print(figures.loc["ranking", ["precision", "ndcg"]].round(4), flush=True)


if __name__ == "__main__":
    main()
