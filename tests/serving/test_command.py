import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from recsys_spark.errors import ModelError, PlatformError

WITHOUT_SPARK = "import sys; sys.modules['pyspark'] = None; from recsys_spark.cli import main; main()"


def test_serve_needs_no_spark_listens_on_loopback_and_stops_quietly(films):
    command = [sys.executable, "-c", WITHOUT_SPARK, "serve", "--model", films, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            greeting = server.stderr.readline()
            assert "simulated" in greeting
            address = re.search(r"http://127\.0\.0\.1:\d+", greeting)[0]
            assert len(httpx.get(f"{address}/api/users/7/recommendations", trust_env=False).json()) == 10
            server.send_signal(signal.SIGINT)
            assert server.wait(30) == 0
            assert server.stderr.read() == ""
        finally:
            server.kill()


def test_a_port_in_use_is_named(shop, cli):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(PlatformError, match="another --port"),
    ):
        cli("serve", "--model", shop, "--port", taken.getsockname()[1])


def test_a_missing_model_is_named(tmp_path, cli):
    with pytest.raises(ModelError, match="recsys-spark build"):
        cli("serve", "--model", tmp_path / "nothing")
