"""How fast a built model answers: over HTTP on loopback, and as whole commands. Needs `wrk`.

python -m benchmarks.serving --model DIR
"""

import json
import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import click
import psutil

from recsys_spark.lookup.model import Model

COMMAND = str(Path(sys.executable).with_name("recsys-spark"))
CONNECTIONS = 8
DISTINCT_REQUESTS = 2000

# Goes round the lines of a file: a path, then a tab and a body for a POST.
WRK_SCRIPT = r"""
local requests, sent = {}, 0
function init(args)
  for line in io.lines(args[1]) do
    local path, body = line:match("([^\t]*)\t?(.*)")
    local headers = {["Content-Type"] = "application/json"}
    table.insert(requests, body == "" and wrk.format("GET", path) or wrk.format("POST", path, headers, body))
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


class Server(NamedTuple):
    port: int
    process: psutil.Process
    seconds_to_ready: float

    def describe(self) -> str:
        """Waits until it is idle: the compiled scorer loads in the background once requests are answered."""
        started = time.perf_counter()
        while self.process.cpu_percent(0.25) > 5:
            pass
        busy = time.perf_counter() - started
        return f"ready in {self.seconds_to_ready:.2f} s, idle {busy:.1f} s later, {self.memory()}"

    def memory(self) -> str:
        used = self.process.memory_info()
        mapped = f" ({used.shared / 1e6:.0f} of them mapped files)" if psutil.LINUX else ""
        return f"{used.rss / 1e6:.0f} MB resident{mapped}"


def get(connection: HTTPConnection, path: str) -> tuple[int, int, bytes]:
    connection.request("GET", path)
    response = connection.getresponse()
    return response.status, int(response.headers.get("X-Model-Run", 0)), response.read()


def served_run(port: int) -> int | None:
    with suppress(ConnectionError):
        return get(HTTPConnection("127.0.0.1", port), "/healthz")[1]
    return None


@contextmanager
def serving(model: Path, *options: str | Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    started = time.perf_counter()
    with psutil.Popen([COMMAND, "serve", "--model", model, "--port", str(port), *options]) as process:
        try:
            while not served_run(port):
                if process.poll() is not None:
                    raise click.ClickException("The server did not start.")
                time.sleep(0.01)
            yield Server(port, process, time.perf_counter() - started)
        finally:
            process.terminate()


def workloads(model: Model) -> dict[str, list[str]]:
    """Items are drawn by popularity. Searches are half typed, and one in five has a typo."""
    chance = random.Random(0)
    positions = chance.choices(range(len(model.items)), model.index.counts.tolist(), k=DISTINCT_REQUESTS)
    items = [model.index.describe(position) for position in positions]
    ids = list(dict.fromkeys(item["item_id"] for item in items))
    scale = model.personal.scale

    def typed(title: str) -> str:
        text = title[: chance.randint(1, len(title))]
        slip = chance.randrange(len(text))
        return text[:slip] + "x" + text[slip:] if chance.random() < 0.2 else text

    def posted(**options: object) -> str:
        ratings = [
            {"item_id": id, "rating": chance.uniform(scale.low, scale.high)} for id in chance.sample(ids, 50)
        ]
        return json.dumps({"ratings": ratings, "n": 10, **options})

    similar = [f"/api/items/{quote(str(item['item_id']), safe='')}/similar" for item in items]
    users = chance.choices(
        model.run.read("histories", ["user_id"])[0].unique().to_pylist(), k=DISTINCT_REQUESTS
    )
    known = [f"/api/users/{quote(str(user), safe='')}/recommendations" for user in users]
    return {
        "similar": similar,
        "similar, diversity": [f"{path}?diversity=0.5" for path in similar],
        "a user": known,
        "a user, options": [f"{path}?seen=include&diversity=0.5" for path in known],
        "search": [f"/api/search?q={quote(typed(item['title']))}" for item in items],
        "50 posted ratings": [f"/api/recommendations\t{posted()}" for _ in items],
        "50 posted, options": [
            f"/api/recommendations\t{posted(seen='include', diversity=0.5)}" for _ in items
        ],
    }


def load(server: Server, requests: list[str], seconds: int, scratch: Path) -> str:
    script, lines = scratch / "round.lua", scratch / "requests.txt"
    script.write_text(WRK_SCRIPT)
    lines.write_text("\n".join(requests))
    url = f"http://127.0.0.1:{server.port}"
    printed = subprocess.check_output(
        ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", script, url, "--", lines]
    )
    rate, median, p99, failed = map(float, printed.splitlines()[-1].split())
    return f"{rate:,.0f} requests/s, median {median:.1f} ms, p99 {p99:.1f} ms, {failed:.0f} failed"


def whole_process(*arguments: str | Path) -> str:
    def once() -> float:
        started = time.perf_counter()
        subprocess.run([COMMAND, *arguments], check=True, capture_output=True)
        return time.perf_counter() - started

    return f"{statistics.median(once() for _ in range(5)):.2f} s (median of 5)"


def switch_runs_under_load(folder: Path, item_ids: list[int | str]) -> str:
    """Publish with the real job, then roll back. Each answer must be that of the run it names."""
    paths = {f"/api/items/{quote(str(id), safe='')}/similar": id for id in item_ids}
    expected: dict[int, dict[str, object]] = {}
    finished = threading.Event()

    def hammer(port: int) -> Counter[tuple[str, int, int, bytes]]:
        answers: Counter[tuple[str, int, int, bytes]] = Counter()
        connection = HTTPConnection("127.0.0.1", port, timeout=10)
        while not finished.is_set():
            for path in paths:
                try:
                    answers[path, *get(connection, path)] += 1
                except (OSError, HTTPException):
                    answers[path, 0, 0, b""] += 1
                    connection.close()
        return answers

    def await_current_run(port: int) -> None:
        model = Model.open(folder)
        expected[model.run.manifest.number] = {path: model.similar_rows(id) for path, id in paths.items()}
        deadline = time.monotonic() + 60
        while served_run(port) != model.run.manifest.number:
            if time.monotonic() > deadline:
                raise click.ClickException("The server did not take up the new run.")
            time.sleep(0.1)
        time.sleep(1)

    with serving(folder) as server, ThreadPoolExecutor(CONNECTIONS) as pool:
        clients = [pool.submit(hammer, server.port) for _ in range(CONNECTIONS)]
        try:
            await_current_run(server.port)
            back = ["rollback", "--to", str(*expected), "--model"]
            for command in (["neighbors", "--measure", "jaccard", "--out"], back):
                subprocess.run([COMMAND, *command, folder], check=True, stdout=subprocess.DEVNULL)
                await_current_run(server.port)
        finally:
            finished.set()
        answers = sum((client.result() for client in clients), Counter())
        memory = server.memory()
    lost = sum(count for (_, status, _, _), count in answers.items() if status != 200)
    mixed = sum(
        count
        for (path, status, run, body), count in answers.items()
        if status == 200 and json.loads(body) != expected[run][path]
    )
    runs = sorted({run for _, status, run, _ in answers if status == 200})
    return f"{answers.total():,} requests to runs {runs}, {lost} lost, {mixed} mixed; then {memory}"


@click.command(help=__doc__)
@click.option(
    "--model", "folder", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--seconds", default=10, show_default=True, help="How long each load lasts.")
@click.option(
    "--switch/--no-switch", default=True, help="Publish and roll back under load, in a copy of the model."
)
def main(folder: Path, seconds: int, switch: bool) -> None:
    if not shutil.which("wrk"):
        raise click.ClickException("This benchmark needs wrk: apt-get install wrk, or brew install wrk.")

    def show(label: str, figures: str) -> None:
        click.echo(f"{label:<34}{figures}")

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # An empty cache of mapped arrays, so that the first start is that of a run just published.
        os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
        with serving(folder) as server:
            show("first start on this run", server.describe())
        model = Model.open(folder)
        (stock := scratch / "stock.txt").write_text("\n".join(map(str, model.index.values("item_id")[::2])))
        with serving(folder, "--only", stock) as server:
            show("later starts", server.describe())
            for label, requests in workloads(model).items():
                show(f"{label}, {CONNECTIONS} connections", load(server, requests, seconds, scratch))
            show("after the load", server.memory())
        top = model.top_rows(n=20)
        show("similar --only", whole_process("similar", top[0]["title"], "--only", stock, "--model", folder))
        show("top --since", whole_process("top", "--since", "4w", "--model", folder))
        liked = [f"--rate={item['title']}={model.personal.scale.high:g}" for item in top[:3]]
        show("similar TITLE", whole_process("similar", top[0]["title"], "--model", folder))
        show("recommend --user", whole_process("recommend", "--user", "1", "--model", folder))
        show("recommend --rate", whole_process("recommend", *liked, "--model", folder))
        if switch:
            copy = shutil.copytree(folder, scratch / "model")
            show("publish, then roll back", switch_runs_under_load(copy, [item["item_id"] for item in top]))


if __name__ == "__main__":
    main()
