"""Real Spark servers on 127.0.0.1, started from pyspark's own jars."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyspark

HOST = "127.0.0.1"
SPARK_HOME = Path(pyspark.__file__).parent
PATIENCE = 300  # seconds; only a broken server takes this long


@dataclass(frozen=True)
class Cluster:
    url: str
    workers: list[psutil.Process]

    def executors(self):
        children = [child for worker in self.workers for child in worker.children()]
        return [child for child in children if child.status() != psutil.STATUS_ZOMBIE]


@contextmanager
def standalone_cluster(folder, spark_home=SPARK_HOME, **variables):
    """A master and two one-core workers, with `variables` in their environment."""
    variables["SPARK_DAEMON_MEMORY"] = "512m"
    variables["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
    port, page = free_port(), free_port()
    url = f"spark://{HOST}:{port}"
    with ExitStack() as running:

        def start(name, main_class, *arguments):
            command = ["spark-class", f"org.apache.spark.deploy.{main_class}", "--host", HOST, *arguments]
            return running.enter_context(_server(folder / name, command, variables, spark_home))

        start("master", "master.Master", "--port", port, "--webui-port", page)
        wait_until(lambda: is_listening(port), f"the master; see {folder}")
        size = ["--cores", 1, "--memory", "4g", "--webui-port", 0]
        workers = [start(name, "worker.Worker", *size, "--work-dir", folder / name, url) for name in "ab"]
        wait_until(lambda: _live_workers(page) == 2, f"the workers; see {folder}")
        yield Cluster(url, workers)


@contextmanager
def connect_server(folder):
    """Yields the address. The server's Python has the package, as a managed platform's does."""
    port = free_port()
    command = ["spark-submit", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    command += ["--master", "local[2]", "--driver-memory", "2g", "--conf", "spark.ui.enabled=false"]
    command += ["--conf", "spark.sql.shuffle.partitions=4"]
    command += ["--conf", f"spark.connect.grpc.binding.address={HOST}"]
    command += ["--conf", f"spark.connect.grpc.binding.port={port}"]
    with _server(folder, command, {"PYSPARK_PYTHON": sys.executable}):
        wait_until(lambda: is_listening(port), f"the Connect server; see {folder}")
        yield f"sc://{HOST}:{port}"


def as_options(properties):
    return [word for key, value in properties.items() for word in ("--conf", f"{key}={value}")]


def clean_variables(**extra):
    """This process's environment, without what ties it to one Spark or one Python."""
    inherited = ("SPARK_", "PYSPARK_", "PYTHONPATH", "VIRTUAL_ENV", "HADOOP_", "YARN_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    return kept | {"SPARK_LOCAL_IP": HOST, "SPARK_LOCAL_HOSTNAME": HOST, "PYTHONFAULTHANDLER": "1"} | extra


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)


def kill_family(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


@contextmanager
def _server(folder, command, variables, spark_home=SPARK_HOME):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "scratch").mkdir()
    # A pip install has no source tree from which the launcher could tell its Scala version.
    scala = next(spark_home.glob("jars/spark-core_*")).name.removeprefix("spark-core_").partition("-")[0]
    spark = {"SPARK_HOME": str(spark_home), "SPARK_SCALA_VERSION": scala}
    variables = clean_variables(**spark, SPARK_LOCAL_DIRS=str(folder / "scratch"), **variables)
    with (folder / "log").open("w") as log:
        command = [spark_home / "bin" / command[0], *map(str, command[1:])]
        process = psutil.Popen(command, cwd=folder, env=variables, stdout=log, stderr=subprocess.STDOUT)
    try:
        yield process
    finally:
        kill_family(process)
        process.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _live_workers(port):
    if not is_listening(port):
        return 0
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError, ValueError), direct.open(f"http://{HOST}:{port}/json/") as page:
        return json.load(page)["aliveworkers"]
