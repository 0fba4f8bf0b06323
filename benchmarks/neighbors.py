"""The headline figures: top 100 cosine neighbors, beside similaripy and a DataFrame self-join."""

from __future__ import annotations

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import click
import numpy as np
import pyarrow.csv as csv
import pyarrow.parquet as pq

from benchmarks import kernel, peers, shapes
from benchmarks.timing import RECSYS_SPARK, compare, medians, peak_memory, peer, process, seconds
from recsys_spark import item_neighbors, read_ratings
from recsys_spark.engine.session import spark_session
from recsys_spark.pipelines import neighbors
from recsys_spark.settings.jobs import NeighborsJob
from recsys_spark.similarity.kernels.top_k import score_of

PARTS = ["kernel", "process", "session", "self-join"]


@click.command(help=__doc__)
@click.option(
    "--ml-25m", "real", type=click.Path(exists=True, path_type=Path), help="The real, unzipped folder."
)
@click.option("--only", type=click.Choice([*PARTS, "full-self-join"]), multiple=True)
@click.option("--repeats", default=3, show_default=True)
def main(real: Path | None, only: tuple[str, ...], repeats: int) -> None:
    parts = only or PARTS
    with tempfile.TemporaryDirectory() as scratch:
        out, folder = Path(scratch), real or shapes.movielens_folder()
        text, parquet = folder / "ratings.csv", (out if real else folder) / "ratings.parquet"
        if real:
            pq.write_table(csv.read_csv(text), parquet)
        print(
            f"{'The real ml-25m' if real else 'Synthetic data'}, {os.cpu_count()} cores, medians of {repeats}"
        )
        if "kernel" in parts:
            kernels(parquet, repeats)
        if "process" in parts:
            whole_process(text, out, repeats)
        if "self-join" in parts:
            self_join("A tenth of the users (synthetic)", shapes.movielens_folder(0.1) / "ratings.csv", out)
        if "full-self-join" in parts:
            self_join("All the users", text, out)
        if "session" in parts:
            running_session(parquet, out, repeats)


def kernels(parquet: Path, repeats: int) -> None:
    for min_ratings, measures in (50, ["cosine", "pearson"]), (1, ["cosine"]):
        matrix, _ = peers.read_matrix(str(parquet), min_ratings)
        matrix.sort_indices()
        ours = {name: partial(kernel.top_k, matrix, name, peers.TOP_K, os.cpu_count()) for name in measures}
        lists = ours["cosine"]()  # also compiles, and is checked against the peer on the first items
        theirs = peers.similaripy_cosine(matrix[:300]).toarray()
        assert np.isclose(score_of(lists.sort_key[:1])[0], np.sort(theirs[0])[-2], atol=1e-3)
        taken = medians(repeats, theirs=partial(peers.similaripy_cosine, matrix), **ours)
        for name in measures:
            compare(
                f"{name} kernel, {matrix.shape[0]:,} items",
                taken[name],
                taken["theirs"],
                "similaripy's cosine",
            )


def command(text: Path, out: Path) -> None:
    process(RECSYS_SPARK, "neighbors", "--data", text, "--out", out / text.parent.name, "--min-ratings", 50)


def whole_process(text: Path, out: Path, repeats: int) -> None:
    actions = {
        "ours": partial(command, text, out),
        "theirs": partial(peer, "similaripy", text, 50, out / "peer"),
    }
    with peak_memory("Whole process"):  # also fills the caches of kernels and Java classes
        medians(1, **actions)
    taken = medians(repeats, **actions)
    compare("Whole process from CSV", taken["ours"], taken["theirs"], "similaripy's script")


def self_join(figure: str, text: Path, out: Path) -> None:
    ours = medians(3, ours=partial(command, text, out))["ours"]
    try:
        theirs = seconds(partial(peer, "self-join", text, 50, out / "joined", timeout=100 * ours))
    except subprocess.TimeoutExpired:
        compare(figure, ours, 100 * ours, "the self-join was stopped unfinished at")
    else:
        compare(figure, ours, theirs, "the self-join")


def running_session(parquet: Path, out: Path, repeats: int) -> None:
    with spark_session() as spark:

        def library(data: Path, min_ratings: int) -> None:
            table = item_neighbors(read_ratings(spark, data), min_ratings=min_ratings)
            table.write.mode("overwrite").parquet(str(out / "library"))

        for shape, data, min_ratings in ("ml-25m", parquet, 50), ("shop (synthetic)", shapes.shop_file(), 5):
            settings = NeighborsJob(
                data=str(data), items="none", out=str(out / shape), min_ratings=min_ratings
            )
            job = partial(neighbors.run, spark, settings)
            with peak_memory(f"Running session, {shape}"):
                job()
            theirs = partial(peer, "similaripy", data, min_ratings, out / "peer")
            taken = medians(repeats, job=job, library=partial(library, data, min_ratings), theirs=theirs)
            for way in "job", "library":
                compare(
                    f"Parquet to table, {shape}, {way}", taken[way], taken["theirs"], "similaripy's script"
                )


if __name__ == "__main__":
    main()
