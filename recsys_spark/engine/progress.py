"""Progress on standard error while the driver waits for a Spark job."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOG_LINES = 10


@contextmanager
def progress_bar(label: str, share_done: Callable[[], float]) -> Iterator[None]:
    """Poll `share_done` for a bar in a terminal, and for an occasional line in a scheduler's log."""
    finished = threading.Event()

    def watch() -> None:
        layout = "{desc} {percentage:3.0f}% {bar:30} {elapsed}"
        with tqdm(total=100, desc=label, bar_format=layout, leave=False, delay=0.5, disable=None) as bar:
            while not finished.wait(SECONDS_BETWEEN_LOG_LINES if bar.disable else 0.2):
                percent = min(100 * share_done(), 100)
                if bar.disable:
                    log.info("%s: %.0f%%", label, percent)
                else:
                    bar.update(max(percent - bar.n, 0))

    watcher = threading.Thread(target=watch, daemon=True)
    if log.isEnabledFor(logging.INFO):
        watcher.start()
    try:
        yield
    finally:
        finished.set()
        if watcher.is_alive():
            watcher.join()
