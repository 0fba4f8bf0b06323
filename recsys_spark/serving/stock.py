"""The --only file of a server, read again when it changes."""

import logging

from recsys_spark.errors import RecsysError
from recsys_spark.inputs.id_lists import id_files, read_ids

log = logging.getLogger(__name__)


class OnlyFile:
    def __init__(self, path: str) -> None:
        self._path = path
        self._listed = self._read = id_files(None, path, "--only")
        self.ids = read_ids(None, path, "--only")
        self.stale = False  # True while the file cannot be read, and the ids are those that it last held

    def refresh(self) -> bool:
        """Whether `ids` is new. The file is read once two calls find it the same, so not half written."""
        try:
            before, self._listed = self._listed, id_files(None, self._path, "--only")
            if self._listed != before or (self._listed == self._read and not self.stale):
                return False
            ids = read_ids(None, self._path, "--only")
            if id_files(None, self._path, "--only") != self._listed:
                return False
        except (RecsysError, OSError) as error:
            if not self.stale:
                log.warning("Still listing the ids that --only last held: %s", error)
            self.stale = True
            return False
        self.ids, self._read, self.stale = ids, self._listed, False
        return True
