from contextlib import closing
from types import SimpleNamespace

import pyarrow as pa
import pytest

from recsys_spark.engine import storage
from recsys_spark.inputs import locate
from recsys_spark.inputs.catalog import read_catalog
from recsys_spark.inputs.ratings import open_ratings
from recsys_spark.settings.input import InputSettings
from tests.engine.in_process import InProcessExchange


def scanned(source, exchange):
    """The scan's findings, and its rows as sorted tuples."""
    scan = source.scan(
        exchange, lambda _, tables: ((0, table) for table in tables), lambda rows, _: rows.keep()
    )
    table = pa.concat_tables(scan.output.collect())
    rows = sorted(zip(*table.to_pydict().values(), strict=True))
    return SimpleNamespace(rows=rows, origin=source.origin, **vars(scan))


@pytest.fixture
def read():
    def call(data, **options):
        with closing(InProcessExchange(cores=3)) as exchange:
            return scanned(open_ratings(None, InputSettings.parse({"data": str(data), **options})), exchange)

    return call


@pytest.fixture
def scan_on_spark(exchange):
    return lambda source: scanned(source, exchange)


@pytest.fixture
def read_on_spark(spark, scan_on_spark):
    return lambda data, **options: scan_on_spark(
        open_ratings(spark, InputSettings.parse({"data": str(data), **options}))
    )


@pytest.fixture
def only_through_spark(monkeypatch):
    """Every path is taken to be on a filesystem that Arrow cannot open."""
    monkeypatch.setattr(storage, "is_on_disk", lambda spark, location: False)
    monkeypatch.setattr(locate, "_same_on_disk", lambda listed: [])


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
    monkeypatch.setattr("recsys_spark.datasets.movielens.cache_folder", lambda: folder)
