from types import SimpleNamespace

import pyarrow as pa
import pytest

from recsys_spark.data import locate
from recsys_spark.data.catalog import read_catalog
from recsys_spark.data.ratings import open_ratings
from recsys_spark.runtime.workspace import TO_DRIVER, open_workspace
from recsys_spark.settings.input import InputSettings


class InProcess:
    """A workspace that runs the tasks of a local scan one after another, with no Spark."""

    spark = None
    cores = 3

    def run(self, label, frame, task, n_tasks):
        partitions = [pa.table({"id": [index]}).to_batches() for index in range(n_tasks)]
        yielded = [pair for batches in partitions for pair in task(iter(batches))]
        return SimpleNamespace(
            notes=lambda key=TO_DRIVER: (parcel for to, parcel in yielded if to == key), release=yielded.clear
        )


def scanned(source, work):
    """The scan's findings, and its rows as sorted tuples."""
    scan = source.scan(work, lambda table: [(0, table)])
    table = pa.concat_tables(scan.shelf.notes(0))
    rows = sorted(zip(*table.to_pydict().values(), strict=True))
    return SimpleNamespace(rows=rows, origin=source.origin, **vars(scan))


@pytest.fixture
def read():
    def call(data, **options):
        return scanned(open_ratings(None, InputSettings.parse({"data": str(data), **options})), InProcess())

    return call


@pytest.fixture
def scan_on_spark(spark):
    with open_workspace(spark) as work:
        yield lambda source: scanned(source, work)


@pytest.fixture
def read_on_spark(spark, scan_on_spark):
    return lambda data, **options: scan_on_spark(
        open_ratings(spark, InputSettings.parse({"data": str(data), **options}))
    )


@pytest.fixture
def as_cluster(monkeypatch):
    """Tasks are taken to have no access to the driver's files."""
    monkeypatch.setattr(locate, "is_local", lambda spark: False)


@pytest.fixture
def catalog():
    return lambda **options: read_catalog(None, InputSettings.parse({k: str(v) for k, v in options.items()}))


@pytest.fixture
def write(tmp_path):
    def call(content, name="ratings.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return call


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("recsys_spark.data.movielens.cache_folder", lambda: folder)
