import os
from pathlib import Path

import pytest
from hypothesis import settings

from recsys_spark.cli import run
from recsys_spark.engine import exchanges
from recsys_spark.engine.session import spark_session

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def spark():
    with spark_session() as session:
        yield session


@pytest.fixture(params=["local", "shuffle"])
def each_exchange(request, spark, monkeypatch):
    """Runs a test twice: jobs use local mode's exchange, and then the one for clusters."""
    monkeypatch.setattr(exchanges, "is_local", lambda _: request.param == "local")


@pytest.fixture
def exchange(spark, each_exchange):
    with exchanges.open_exchange(spark) as opened:
        yield opened


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which the project does not ship."""
    folder = os.environ.get("RECSYS_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("RECSYS_TEST_DATA does not name the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture
def cli(capsys):
    """Run a command in this process and return its standard output. Jobs join the `spark` fixture."""

    def call(*arguments):
        capsys.readouterr()
        run([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        call.stderr = captured.err
        return captured.out

    return call
