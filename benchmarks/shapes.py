"""Synthetic data with the shape of ml-25m, and with that of a shop's events. Generated once, and kept."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv
import pyarrow.parquet as pq

DATA = Path(os.environ.get("RECSYS_BENCHMARK_DATA", Path(__file__).parent / "data"))

N_USERS, N_RATED, N_FILMS, LARGEST_ID = 162_541, 59_047, 62_423, 209_171
# Of the real ml-25m: (users with at least that many ratings, ratings), and the same for its items.
USER_CURVE = [
    (1, 32_202), (2, 9_200), (10, 5_500), (162, 2_750), (1_625, 1_224), (4_000, 840), (8_127, 560),
    (16_254, 353), (26_000, 252), (40_635, 162), (58_000, 110), (81_270, 71), (121_906, 36), (N_USERS, 20),
]  # fmt: skip
ITEM_CURVE = [
    (1, 81_500), (4, 79_000), (20, 52_000), (100, 29_500), (250, 18_500), (588, 10_000), (1_600, 3_600),
    (3_794, 1_000), (10_326, 100), (13_176, 50), (18_430, 20), (24_330, 10), (32_720, 4.5), (48_749, 1.5),
    (N_RATED, 1),
]  # fmt: skip
GENRES = "Drama Comedy Thriller Romance Action Horror Documentary Crime Adventure Sci-Fi Children Animation"


def movielens_folder(user_share: float = 1.0) -> Path:
    """ratings.csv, ratings.parquet and movies.csv. A share above 1 repeats the shape with new users."""
    folder = DATA / f"ml-25m-shape-{user_share:g}"
    if not (folder / "movies.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        random = np.random.default_rng(25)
        film_ids = random.permutation(LARGEST_ID)[:N_FILMS] + 1
        _write(_movielens_ratings(random, film_ids, user_share), folder, with_csv=user_share <= 1)
        csv.write_csv(_films(film_ids), folder / "movies.csv")
    return folder


def events_file() -> Path:
    """The ml-25m shape as JSON Lines of 25M events, with a nested user and four types."""
    path = DATA / "events-shape" / "events.jsonl"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        types = pa.array(["dislike", *["view"] * 7, "cart", "purchase"])
        with path.with_suffix(".draft").open("wb") as file:
            for batch in pq.ParquetFile(movielens_folder() / "ratings.parquet").iter_batches(10**6):
                user, item, time = (
                    batch[name].cast(pa.string()) for name in ("userId", "movieId", "timestamp")
                )
                kind = types.take((2 * batch["rating"].to_numpy()).astype(int) - 1)
                cells = (
                    '{"user": {"id": ',
                    user,
                    '}, "item_id": ',
                    item,
                    ', "event": "',
                    kind,
                    '", "ts": ',
                    time,
                )
                file.write("}\n".join([*pc.binary_join_element_wise(*cells, "").to_pylist(), ""]).encode())
        path.with_suffix(".draft").rename(path)
    return path


def shop_file() -> Path:
    """10M rows in no order: 2M users, 500,000 items, text ids and ratings in tenths."""
    path = DATA / "shop-shape" / "ratings.parquet"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        random, n_rows = np.random.default_rng(10), 10_000_000
        users = _draw(random, random.lognormal(0, 1.11, 2_000_000), n_rows - 2_000_000)
        users = random.permutation(np.concatenate([users, np.arange(2_000_000)]))
        items = _draw(random, (np.arange(500_000) + 20.0) ** -0.8, n_rows)
        table = pa.table({"userId": users, "movieId": items}).group_by(["userId", "movieId"]).aggregate([])
        columns = {"userId": labels("u", table["userId"]), "movieId": labels("sku-", table["movieId"])}
        pq.write_table(pa.table(columns | {"rating": random.integers(10, 51, len(table)) / 10}), path)
    return path


def _movielens_ratings(random: np.random.Generator, film_ids: np.ndarray, share: float) -> Iterator[pa.Table]:
    wanted, quality = _curve(ITEM_CURVE), random.normal(3.55, 0.4, N_RATED)
    weights = _item_weights(_curve(USER_CURVE).round(), wanted)
    for first in range(0, round(share * N_USERS), N_USERS):
        n_users = min(N_USERS, round(share * N_USERS) - first)
        counts = random.permutation(_curve(USER_CURVE).round().astype(np.int64))[:n_users]
        items = _pick_items(counts, np.cumsum(weights) / weights.sum(), film_ids, int(random.integers(2**31)))
        if n_users == N_USERS:  # chance leaves some films unrated; they take the place of other rare ones
            unrated = np.flatnonzero(np.bincount(items, minlength=N_RATED) == 0)
            rare = np.flatnonzero((items > 15_000) & (items < 25_000))
            items[random.choice(rare, len(unrated), replace=False)] = unrated
        users = np.repeat(np.arange(n_users), counts)
        stars = quality[items] + random.normal(0, 0.4, n_users)[users] + random.normal(0, 0.85, len(items))
        times = random.integers(8e8, 1.55e9, n_users)[users] + random.integers(0, 2e7, len(items))
        columns = {"userId": users + first + 1, "movieId": film_ids[items]}
        yield pa.table(columns | {"rating": np.clip(np.round(2 * stars) / 2, 0.5, 5), "timestamp": times})


def _curve(points: Sequence[tuple[int, float]]) -> np.ndarray:
    ranks, counts = np.log(points).T
    return np.exp(np.interp(np.log(np.arange(1, points[-1][0] + 1)), ranks, counts))


def _item_weights(per_user: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Weights that give the wanted counts, although nobody rates an item twice."""
    sizes, n_users = np.unique(np.exp(np.log(per_user).round(1)), return_counts=True)
    weights, draws = wanted / wanted.sum(), sizes.copy()
    for _ in range(25):
        chance = -np.expm1(-np.outer(draws, weights))
        draws *= sizes / chance.sum(axis=1)
        weights *= wanted / (n_users @ chance)
    return weights


@numba.njit
def _pick_items(counts: np.ndarray, cumulative: np.ndarray, ids: np.ndarray, seed: int) -> np.ndarray:
    np.random.seed(seed)
    items, taken_by, at = np.empty(counts.sum(), np.int64), np.full(len(cumulative), -1), 0
    for user, count in enumerate(counts):
        start = at
        while at < start + count:
            item = min(np.searchsorted(cumulative, np.random.random()), len(cumulative) - 1)
            if taken_by[item] != user:
                items[at], taken_by[item] = item, user
                at += 1
        mine = items[start:at]
        mine[:] = mine[np.argsort(ids[mine])]  # MovieLens is sorted by user, then film
    return items


def _films(ids: np.ndarray) -> pa.Table:
    """Titles of one to four made-up words, drawn as unevenly as real ones."""
    random = np.random.default_rng(62)
    syllables = [
        first + vowel + last for first in "bcdfghklmnprstvw" for vowel in "aeiou" for last in ("", *"nrst")
    ]
    vocabulary = np.array(
        ["".join(random.choice(syllables, random.integers(1, 4))).title() for _ in range(40_000)]
    )
    words = vocabulary[_draw(random, 1 / np.arange(1, 40_001), 4 * len(ids))].reshape(-1, 4)
    names = GENRES.split()
    genres = _draw(random, 1 / np.arange(1, len(names) + 1), 3 * len(ids)).reshape(-1, 3)
    titles = [f"{' '.join(row[: random.integers(1, 5)])} ({random.integers(1930, 2020)})" for row in words]
    joined = ["|".join(sorted({names[genre] for genre in row[: random.integers(1, 4)]})) for row in genres]
    return pa.table({"movieId": ids, "title": titles, "genres": joined}).sort_by("movieId")


def _draw(random: np.random.Generator, weights: np.ndarray, n: int) -> np.ndarray:
    return random.permutation(
        np.repeat(np.arange(len(weights)), random.multinomial(n, weights / weights.sum()))
    )


def labels(prefix: str, numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(prefix, pc.utf8_lpad(numbers.cast(pa.string()), 7, "0"), "")


def _write(tables: Iterator[pa.Table], folder: Path, with_csv: bool) -> None:
    first = next(tables)
    with pq.ParquetWriter(folder / "ratings.parquet", first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    if with_csv:
        stars = pa.array([f"{half / 2:.1f}" for half in range(11)]).take(
            (2 * first["rating"].to_numpy()).astype(int)
        )
        with (folder / "ratings.csv").open("wb") as file:
            file.write(",".join(first.column_names).encode() + b"\n")
            plain = csv.WriteOptions(include_header=False, quoting_style="none")
            csv.write_csv(first.set_column(2, "rating", stars), file, plain)


def describe(path: Path) -> str:
    table = pq.read_table(path, columns=["userId", "movieId"])
    per_user, per_item = (pc.value_counts(column).field("counts").to_numpy() for column in table.columns)
    at_least = ", ".join(f"{n}+: {(per_item >= n).sum():,}" for n in (1, 5, 50, 100, 1000, 10_000))
    return (
        f"{len(table):,} synthetic ratings by {len(per_user):,} users; Σ(ratings per user)² = "
        f"{per_user @ per_user:.3g}; items by ratings: {at_least}"
    )


if __name__ == "__main__":
    for file in movielens_folder() / "ratings.parquet", shop_file():
        print(f"{file.parent.name}: {describe(file)}")
