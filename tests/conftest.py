import os
from pathlib import Path

import pytest
from hypothesis import settings
from pyarrow.fs import S3FileSystem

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
def bucket(monkeypatch):
    """An S3 server on loopback with the bucket `films`, and made-up keys in the environment."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    filesystem = S3FileSystem(endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True)
    filesystem.create_dir("films")
    filesystem.delete_dir_contents("films")  # moto keeps its objects for as long as this process lives
    yield filesystem
    server.stop()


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
