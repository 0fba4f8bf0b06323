import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from recsys_spark import Model
from recsys_spark.similarity.kernels.csr import CsrMatrix
from recsys_spark.similarity.kernels.listed_pairs import pair_sums


@given(st.integers(0, 1000))
def test_sums_of_listed_pairs_match_dense_products(seed):
    random = np.random.default_rng(seed)
    dense = (random.integers(1, 5, (12, 9)) * (random.random((12, 9)) < 0.3)).astype(np.float32)
    xs, ys = random.integers(12, size=(2, 40))
    support, products = pair_sums(CsrMatrix.of(csr_array(dense)), xs, ys)
    np.testing.assert_array_equal(support, np.count_nonzero(dense[xs] * dense[ys], axis=1))
    np.testing.assert_array_equal(products, (dense @ dense.T)[xs, ys])


@pytest.mark.usefixtures("each_exchange")
@pytest.mark.parametrize("field", ["brand", "category"])
def test_a_new_product_gets_neighbors_by_the_field_that_customers_keep_to(cli, tmp_path, field):
    """Nobody has bought product 0."""
    random, products = np.random.default_rng(0), np.arange(100)
    catalog = pd.DataFrame(
        {
            "item_id": products,
            "brand": np.array(list("ABCDE"))[products % 5],
            "category": np.array(["pots", "pans", "cups", "jugs"])[products % 4],
        }
    )
    groups = [group.item_id[group.item_id > 0] for _, group in catalog.groupby(field)]
    orders = [
        (user, item) for user in range(400) for item in random.choice(groups[user % len(groups)], 6, False)
    ]
    catalog.to_csv(tmp_path / "items.csv", index=False)
    pd.DataFrame(orders, columns=["user_id", "item_id"]).to_csv(tmp_path / "ratings.csv", index=False)
    cli("build", "--data", tmp_path, "--out", tmp_path / "model")

    table = Model.open(tmp_path / "model").run.read("hybrid_neighbors").to_pandas()
    best = table.neighbor_id[(table.item_id == 0) & (table["rank"] <= 15)]
    assert catalog[field][best].tolist() == [catalog[field][0]] * 15
    buyers = {item: {user for user, bought in orders if bought == item} for item in products}
    pairs = zip(table.item_id, table.neighbor_id, strict=True)
    assert table.support.tolist() == [len(buyers[x] & buyers[y]) for x, y in pairs]
