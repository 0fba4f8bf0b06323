"""The figures on a real standalone cluster: a master and two one-core workers, on loopback."""

from __future__ import annotations

import json
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import pyarrow.parquet as pq

from benchmarks import shapes
from benchmarks.timing import RECSYS_SPARK, compare, medians, process, seconds
from scripts.checkout import ROOT
from tests.cluster.event_log import cost_in, logging_to
from tests.cluster.servers import SPARK_HOME, as_options, standalone_cluster
from tests.cluster.support import assert_same_tables, succeed

PARTS = ["process", "session", "build"]
APPLICATIONS = Path(__file__).with_name("applications.py")
PROPERTIES = {"spark.executor.memory": "3g", "spark.driver.memory": "2g", "spark.ui.enabled": "false"}


@dataclass(frozen=True)
class Submitter:
    master: str
    folder: Path  # for the event logs and the models

    def __call__(self, script: Path, *arguments: object) -> str:
        options = as_options(PROPERTIES | logging_to(self.folder / "events"))
        command = [SPARK_HOME / "bin" / "spark-submit", "--master", self.master, *options, script, *arguments]
        return succeed(*command, cwd=ROOT, PYSPARK_PYTHON=sys.executable, SPARK_HOME=str(SPARK_HOME))

    def job(self, name: str, data: Path, *options: object) -> None:
        self(ROOT / "jobs" / f"{name}.py", "--data", data, "--out", self.folder / name / data.name, *options)

    def print_cost(self, figure: str, n_ratings: int) -> None:
        cost = cost_in(self.folder / "events")
        print(
            f"{figure}: {cost.jobs} Spark jobs; {cost.shuffled_bytes / n_ratings:.1f} shuffled bytes "
            f"a rating; at most {cost.largest_stage_result / 2**20:.0f} MB to the driver from a stage",
            flush=True,
        )


@click.command(help=__doc__)
@click.option("--small", type=click.Path(exists=True, path_type=Path), help="ml-latest-small, unzipped.")
@click.option("--only", type=click.Choice(PARTS), multiple=True)
@click.option("--repeats", default=3, show_default=True)
def main(small: Path | None, only: tuple[str, ...], repeats: int) -> None:
    parts, parquet = only or PARTS, shapes.movielens_folder() / "ratings.parquet"
    with tempfile.TemporaryDirectory() as scratch, standalone_cluster(Path(scratch) / "servers") as cluster:
        submit = Submitter(cluster.url, Path(scratch))
        (submit.folder / "events").mkdir()
        print(f"Synthetic data in the shape of ml-25m, medians of {repeats}", flush=True)
        if "process" in parts:
            whole_process(submit, parquet, repeats)
        if "session" in parts:
            warm_session(submit, parquet, repeats)
        if "build" in parts:
            build(submit, parquet, repeats)
            if small:
                taken = seconds(partial(submit.job, "build", small.resolve()))
                n_ratings = len((small / "ratings.csv").read_text().splitlines()) - 1
                submit.print_cost(f"build on the real ml-latest-small, {taken:.1f} s", n_ratings)


def whole_process(submit: Submitter, parquet: Path, repeats: int) -> None:
    ours = partial(submit.job, "neighbors", parquet, "--min-ratings", 50)
    ours()  # fills the kernel cache
    taken = medians(repeats, empty=partial(submit, APPLICATIONS, "empty"), ours=ours)
    times_as_long("spark-submit jobs/neighbors.py", taken["ours"], taken["empty"], "one empty Python task")
    submit.print_cost("neighbors", pq.read_metadata(parquet).num_rows)


def warm_session(submit: Submitter, parquet: Path, repeats: int) -> None:
    output = submit(APPLICATIONS, "warm", parquet, submit.folder / "warm", repeats)
    taken = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
    compare("Parquet to table, warm", taken["job"], taken["theirs"], "similaripy's script")
    compare(
        "item_neighbors on the caller's frame", taken["own_frame"], taken["theirs"], "similaripy's script"
    )


def build(submit: Submitter, parquet: Path, repeats: int) -> None:
    local = partial(process, RECSYS_SPARK, "build", "--data", parquet, "--out", submit.folder / "local")
    local()  # fills the caches
    taken = medians(repeats, local=local, cluster=partial(submit.job, "build", parquet))
    assert_same_tables(submit.folder / "build" / parquet.name, submit.folder / "local")
    times_as_long("spark-submit jobs/build.py", taken["cluster"], taken["local"], "local mode")
    submit.print_cost("build", pq.read_metadata(parquet).num_rows)


def times_as_long(figure: str, ours: float, base: float, other: str) -> None:
    print(f"{figure}: {ours:.1f} s; {other} {base:.1f} s; {ours / base:.2f}x its time", flush=True)


if __name__ == "__main__":
    main()
