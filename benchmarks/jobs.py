"""The other jobs, other shapes of input, and ten times the users. All the data is synthetic."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from benchmarks import shapes
from benchmarks.timing import RECSYS_SPARK, compare, medians, peak_memory, peer, process, seconds
from recsys_spark import Model, read_ratings, release
from recsys_spark.engine.session import spark_session
from recsys_spark.pipelines import content, neighbors
from recsys_spark.registry import MEASURES
from recsys_spark.settings.jobs import ContentJob, NeighborsJob

PARTS = ["commands", "content", "width", "events", "scale"]


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(PARTS), multiple=True)
@click.option(
    "--keep-model", type=Path, help="Build into this folder, to keep a model for benchmarks.serving."
)
def main(only: tuple[str, ...], keep_model: Path | None) -> None:
    parts = only or PARTS
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        if "commands" in parts:
            commands(keep_model or out / "built", out)
            list_options(keep_model or out / "built", out / "stock.txt")
        with spark_session() as spark:
            for name, part in {
                "content": by_content,
                "width": width,
                "events": events,
                "scale": scale,
            }.items():
                if name in parts:
                    part(spark, out)


def commands(model: Path, out: Path) -> None:
    folder = shapes.movielens_folder()
    theirs = seconds(partial(peer, "similaripy", folder / "ratings.csv", 50, out / "peer"))
    jobs = [
        ["build"],
        ["recommend-all"],
        ["report", "--to", out / "report.html"],
        ["neighbors", "--of", "users"],
    ]
    for job in jobs:
        name = " ".join(word for word in job if isinstance(word, str))
        with peak_memory(name):
            ours = seconds(partial(process, RECSYS_SPARK, *job, "--data", folder, "--out", model))
        compare(f"{name}, whole process", ours, theirs, "similaripy's neighbors script")


def list_options(model: Path, stock: Path) -> None:
    stock.write_text("\n".join(map(str, Model.open(model).index.values("item_id")[::2])))
    plain = partial(process, RECSYS_SPARK, "recommend-all", "--out", model)
    options = "--seen", "include", "--only", stock, "--diversity", 0.5
    taken = medians(2, plain=plain, options=partial(plain, *options))
    compare(
        "recommend-all from the stored ratings", taken["plain"], taken["options"], "with all three options"
    )


def by_content(spark: SparkSession, out: Path) -> None:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.neighbors import NearestNeighbors

    films = shapes.movielens_folder() / "movies.csv"

    def scikit_learn() -> None:
        catalog = pd.read_csv(films)
        counts = CountVectorizer().fit_transform(catalog.title + " " + catalog.genres)
        NearestNeighbors(n_neighbors=101, metric="cosine", n_jobs=-1).fit(counts).kneighbors(counts)

    job = partial(content.run, spark, ContentJob(items=str(films), out=str(out / "content")))
    job()
    taken = medians(1, ours=job, theirs=scikit_learn)
    compare("Content neighbors of 62,423 films", taken["ours"], taken["theirs"], "scikit-learn")


def neighbors_job(spark: SparkSession, data: Path, out: Path, **options: Any) -> float:
    given = {"data": str(data), "items": "none", "out": str(out / "model"), "min_ratings": 50} | options
    return seconds(partial(neighbors.run, spark, NeighborsJob(accept_changes=True, **given)))


def width(spark: SparkSession, out: Path) -> None:
    """Each shape has about as many rows as the tuned one, so the times compare as they are."""
    folder = shapes.movielens_folder()
    parquet, text = folder / "ratings.parquet", folder / "ratings.csv"
    neighbors_job(spark, parquet, out, measure="rp3beta", min_ratings=10_000)  # loads the float kernels
    tuned = {data.suffix: neighbors_job(spark, data, out) for data in (parquet, text)}
    print(f"Tuned case: {tuned['.parquet']:.1f} s from Parquet, {tuned['.csv']:.1f} s from CSV")

    def show(name: str, data: Path, **options: Any) -> None:
        taken = neighbors_job(spark, data, out, **options)
        print(
            f"{name}: {taken:.1f} s, {taken / tuned.get(data.suffix, tuned['.csv']):.1f}x the tuned case",
            flush=True,
        )

    with peak_memory("Other shapes"):
        for measure in list(MEASURES)[1:]:
            show(measure, parquet, measure=measure)
        show("bm25", parquet, weighting="bm25")
        show("top 1,000", parquet, top_k=1000)
        show("all items", parquet, min_ratings=1)
        for name, data in _other_shapes(parquet, text, out):
            show(name, data)


def _other_shapes(parquet: Path, text: Path, out: Path) -> Iterator[tuple[str, Path]]:
    table, random = pq.read_table(parquet), np.random.default_rng(0)
    n_rows, films = len(table), pc.unique(table["movieId"])

    def changed(**columns: Any) -> pa.Table:
        return pa.table({name: columns.get(name, table[name]) for name in table.column_names})

    ids = {name: shapes.labels("id", table[name]) for name in ("userId", "movieId")}
    everything = (
        table[: len(films)]
        .set_column(0, "userId", [np.zeros(len(films), int)])
        .set_column(1, "movieId", films)
    )
    for name, make in {
        "ratings in tenths": lambda: changed(rating=random.integers(10, 51, n_rows) / 10),
        "arbitrary floats": lambda: changed(rating=random.normal(3, 1, n_rows)),
        "text ids": lambda: changed(**ids),
        "shuffled rows": lambda: table.take(random.permutation(n_rows)),
        "one user who rates everything": lambda: pa.concat_tables([table, everything]),
        "5M users and 100 items": lambda: changed(
            userId=np.arange(n_rows) // 5, movieId=random.integers(100, size=n_rows)
        ),
    }.items():
        pq.write_table(make(), out / "shape.parquet")
        yield name, out / "shape.parquet"

    (out / "days").mkdir()
    for day, batch in enumerate(table.combine_chunks().to_batches(n_rows // 300 + 1)):
        csv.write_csv(batch, out / "days" / f"{day}.csv")
    yield "300 small CSV files", out / "days"
    process("sh", "-c", 'gzip -1 < "$0" > "$1"', text, out / "ratings.csv.gz")
    yield "one gzip file", out / "ratings.csv.gz"


def events(spark: SparkSession, out: Path) -> None:
    """Reading and packing alone, and then the whole `neighbors` job."""
    folder = shapes.movielens_folder()
    files = {
        "Parquet": folder / "ratings.parquet",
        "CSV": folder / "ratings.csv",
        "JSON": shapes.events_file(),
    }
    reads = {
        name: partial(lambda data: release(read_ratings(spark, data)), data) for name, data in files.items()
    }
    jobs = {name: partial(neighbors_job, spark, data, out) for name, data in files.items()}
    for figure, actions in ("Reading 25M rows", reads), ("neighbors", jobs):
        medians(1, **actions)
        print(f"{figure}:", ", ".join(f"{name} {s:.1f} s" for name, s in medians(3, **actions).items()))


def scale(spark: SparkSession, out: Path) -> None:
    once, tenfold = (shapes.movielens_folder(share) / "ratings.parquet" for share in (1, 10))
    neighbors_job(spark, once, out)
    # With ten times the users, 500 ratings keeps the same films.
    small, large = neighbors_job(spark, once, out), neighbors_job(spark, tenfold, out, min_ratings=500)
    print(f"Running session: 25M ratings {small:.1f} s, 250M ratings {large:.1f} s, {large / small:.1f}x")
    for name, data, least in ("25M ratings", once, 50), ("250M ratings", tenfold, 500):
        with peak_memory(name):
            process(RECSYS_SPARK, "neighbors", "--data", data, "--out", out / name, "--min-ratings", least)


if __name__ == "__main__":
    main()
