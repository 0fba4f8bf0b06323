"""How much a shop's lists change overnight for the customers who bought nothing that day."""

import pandas as pd

from benchmarks.real_data import data_folder, tables_of
from recsys_spark.engine.session import spark_session

GROWTHS = (0.001, 0.007)  # of the pairs of customer and product; a whole day is about the second


def main() -> None:
    rows = pd.read_parquet(data_folder() / "online-retail-half-year" / "invoices.parquet")
    rows = rows[(rows.Quantity > 0) & rows.CustomerID.notna()].sort_values("InvoiceDate", kind="stable")
    names = {"CustomerID": "user_id", "StockCode": "item_id", "InvoiceDate": "timestamp"}
    orders = rows.rename(columns=names)[list(names.values())].astype({"user_id": int})
    n_pairs = (~orders.duplicated(["user_id", "item_id"])).cumsum()
    with spark_session():
        after = tables_of(orders)["recommendations"]
        for growth in GROWTHS:
            is_old = n_pairs <= n_pairs.iloc[-1] / (1 + growth)
            before = tables_of(orders[is_old])["recommendations"]
            idle = before[~before.user_id.isin(orders.user_id[~is_old])]
            kept = len(idle.merge(after, on=["user_id", "item_id"])) / len(idle)
            print(f"{growth:.1%} more pairs change {1 - kept:.1%} of the other customers' top 10")


if __name__ == "__main__":
    main()
