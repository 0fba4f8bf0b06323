"""A manifest says which tables make up a model at one moment. Once written, it never changes."""

import json
import re
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from recsys_spark.errors import ModelError

FORMAT_VERSION = 1
MANIFESTS, RUNS = "manifests", "runs"

RUN_ID = r"(?P<started>\d{8}_\d{6}_\d{6})_(?P<machine>[0-9a-f]{6})_(?P<process>\d+)"
MANIFEST_NAME = re.compile(rf"(?P<number>\d{{6,}})-{RUN_ID}\.json")


@dataclass(frozen=True)
class TableEntry:
    run_id: str  # the run that wrote the table; an earlier one if the table was kept
    rows: int
    lists: int | None  # how many items or users have a list, in a table with ranks
    files: dict[str, int]  # name -> bytes
    depends_on: list[str]
    about: dict[str, Any]


@dataclass(frozen=True)
class Manifest:
    number: int
    run_id: str
    job: str
    published_at: str
    seconds: float
    origin: dict[str, dict[str, Any] | None]
    settings: dict[str, Any]
    figures: dict[str, Any]
    tables: dict[str, TableEntry]
    left_out: dict[str, str] = field(default_factory=dict)  # the previous run's table -> why
    table_prefix: str | None = None
    restores: int | None = None  # after a rollback: the number under which these tables first appeared
    format_version: int = FORMAT_VERSION

    @property
    def file_name(self) -> str:
        return f"{self.number:06d}-{self.run_id}.json"

    @property
    def simulated(self) -> bool:
        return bool((self.origin.get("ratings") or {}).get("simulated"))

    def made_from(self, origin: dict[str, Any]) -> bool:
        """Whether `origin` is the very input of this run: the same files, unchanged, read the same way."""
        return _fingerprints(self.origin) == _fingerprints(origin)

    def table_folder(self, name: str) -> str:
        return table_folder(self.tables[name].run_id, name)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1, default=str)

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        """Raises ValueError, KeyError or TypeError if `text` is not a whole manifest."""
        stored = json.loads(text)
        if stored["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"This model has format version {stored['format_version']}, from a newer release; "
                f"this one reads up to version {FORMAT_VERSION}. Upgrade recsys-spark."
            )
        tables = {name: _build(TableEntry, entry) for name, entry in stored["tables"].items()}
        return _build(cls, {**stored, "tables": tables})


def table_folder(run_id: str, name: str) -> str:
    return f"{RUNS}/{run_id}/{name}"


def _fingerprints(origin: dict[str, Any]) -> dict[str, Any]:
    return {part: of_part["fingerprint"] for part, of_part in origin.items() if of_part}


def _build(kind: Any, stored: dict[str, Any]) -> Any:
    # Later releases may add keys without a new format version.
    return kind(**{known.name: stored[known.name] for known in fields(kind) if known.name in stored})
