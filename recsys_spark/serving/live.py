"""Following a model folder while requests are answered from it."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from recsys_spark.errors import RecsysError
from recsys_spark.lookup.model import Model
from recsys_spark.store.runs import Location, manifest_files, required_run

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
RETRY_SECONDS = 30  # a run may have failed to load only because of a passing storage error


class LiveModel:
    """`current` is replaced in one step, and only by a run that is fully loaded.

    A request reads it once and keeps that run to the end, so none waits for a load and none mixes two runs.
    """

    def __init__(self, uri: Location) -> None:
        self._uri = uri
        self.current = Model.open(uri).warm_indexes()  # `following` loads the rest
        self.stale = False  # True while the newest run cannot be served
        self._tried: list[tuple[int, str]] = []
        self._retry_at = 0.0

    def refresh(self) -> None:
        if self.stale and time.monotonic() >= self._retry_at:
            self._tried = []
        try:
            self._take_up_newest()
        except Exception as error:  # whatever is wrong with the new run, the old one is still good
            if not self.stale or time.monotonic() >= self._retry_at:
                number = self.current.run.manifest.number
                log.warning(
                    "Still serving run %d: %s", number, error, exc_info=not isinstance(error, RecsysError)
                )
                self._retry_at = time.monotonic() + RETRY_SECONDS
            self.stale = True

    def _take_up_newest(self) -> None:
        manifests = manifest_files(self.current.run.folder)
        if manifests and manifests == self._tried:
            return
        self._tried = manifests
        run = required_run(self._uri)
        if run.manifest.file_name != self.current.run.manifest.file_name:
            self.current = Model(run).warm()
            log.info("Now serving run %d.", run.manifest.number)
        self.stale = False

    @contextmanager
    def following(self) -> Iterator[None]:
        """Look for new runs in the background for as long as the block lasts."""
        done = threading.Event()

        def follow() -> None:
            with suppress(RecsysError):  # a request for that table reports it
                self.current.map_tables()
            while not done.wait(POLL_SECONDS):
                self.refresh()

        threading.Thread(target=follow, name="follow-runs", daemon=True).start()
        try:
            yield
        finally:
            done.set()
