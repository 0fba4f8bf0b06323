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

    def __init__(self, uri: Location, only: str | None = None) -> None:
        self._uri, self._only = uri, None
        if only:
            from recsys_spark.serving.stock import OnlyFile

            self._only = OnlyFile(only)
        self._serve(Model.open(uri).warm_indexes())  # `following` loads the rest
        self._is_behind = False  # True while the newest run cannot be served
        self._tried: list[tuple[int, str]] = []
        self._retry_at = 0.0

    @property
    def stale(self) -> bool:
        return self._is_behind or bool(self._only and self._only.stale)

    def _serve(self, model: Model) -> None:
        self._whole, self.current = model, model.limited_to(self._only.ids) if self._only else model
        if self._only:
            log.info("%s", model.index.coverage_of(self._only.ids))

    def refresh(self) -> None:
        if self._only and self._only.refresh():
            self._serve(self._whole)
        if self._is_behind and time.monotonic() >= self._retry_at:
            self._tried = []
        try:
            self._take_up_newest()
        except Exception as error:  # whatever is wrong with the new run, the old one is still good
            if not self._is_behind or time.monotonic() >= self._retry_at:
                number = self.current.run.manifest.number
                log.warning(
                    "Still serving run %d: %s", number, error, exc_info=not isinstance(error, RecsysError)
                )
                self._retry_at = time.monotonic() + RETRY_SECONDS
            self._is_behind = True

    def _take_up_newest(self) -> None:
        manifests = manifest_files(self.current.run.folder)
        if manifests and manifests == self._tried:
            return
        self._tried = manifests
        run = required_run(self._uri)
        if run.manifest.file_name != self.current.run.manifest.file_name:
            self._serve(Model(run).warm())
            log.info("Now serving run %d.", run.manifest.number)
        self._is_behind = False

    @contextmanager
    def following(self) -> Iterator[None]:
        """Look for new runs in the background for as long as the block lasts."""
        done = threading.Event()

        def follow() -> None:
            with suppress(RecsysError):  # a request for that table reports it
                self._whole.map_tables()
            while not done.wait(POLL_SECONDS):
                self.refresh()

        threading.Thread(target=follow, name="follow-runs", daemon=True).start()
        try:
            yield
        finally:
            done.set()
