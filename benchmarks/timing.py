"""Timing side by side, and peak memory by kind of process."""

from __future__ import annotations

import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

RECSYS_SPARK = Path(sys.executable).with_name("recsys-spark")


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def medians(repeats: int, **actions: Callable[[], object]) -> dict[str, float]:
    """The actions take turns, so that a slow minute hits them all."""
    rounds = [{name: seconds(action) for name, action in actions.items()} for _ in range(repeats)]
    return {name: statistics.median(taken[name] for taken in rounds) for name in actions}


def process(*command: object, timeout: float | None = None) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True, timeout=timeout)


def peer(*arguments: object, timeout: float | None = None) -> None:
    process(sys.executable, "-m", "benchmarks.peers", *arguments, timeout=timeout)


def compare(figure: str, ours: float, theirs: float, other: str) -> None:
    print(f"{figure}: {ours:.2f} s; {other} {theirs:.2f} s; {theirs / ours:.2f}x as fast", flush=True)


@contextmanager
def peak_memory(figure: str) -> Iterator[None]:
    """Print the largest resident size of each kind of process below this one, sampled five times a second."""
    peaks: dict[str, int] = defaultdict(int)
    done = threading.Event()

    def sample() -> None:
        while not done.wait(0.2):
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    kind = _kind(" ".join(child.cmdline()))
                    peaks[kind] = max(peaks[kind], child.memory_info().rss)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield
    finally:
        done.set()
        sampler.join()
    sizes = ", ".join(f"{kind} {size / 2**20:,.0f} MB" for kind, size in sorted(peaks.items()) if kind)
    print(f"{figure}, peak memory: {sizes}", flush=True)


def _kind(command: str) -> str:
    marks = {"SparkSubmit": "JVM", ".daemon": "Python worker", "peers": "peer", "bin/recsys-spark": "driver"}
    return next((kind for mark, kind in marks.items() if mark in command), "")
