"""A manifest says which tables make up a model at one moment. Once written, it never changes."""

import json
import re
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from recsys_spark.engine.owners import OWNER_ID
from recsys_spark.errors import ModelError

FORMAT_VERSION = 1
MANIFESTS, RUNS = "manifests", "runs"
MANIFEST_NAME = re.compile(rf"(?P<number>\d{{6,}})-{OWNER_ID}\.json")

HISTORIES = "histories"  # the table that holds a build's ratings
TERMS = "terms"  # what each item has that `content_neighbors` compares
LISTED_ITEMS = {  # the tables of lists of items, and the column that holds those
    "neighbors": "neighbor_id",
    "content_neighbors": "neighbor_id",
    "hybrid_neighbors": "neighbor_id",
    "recommendations": "item_id",
}
CONTENT_KEYS = ("fingerprint", "checksum")  # the keys of an origin that change with the rows

Origin = dict[str, dict[str, Any] | None]  # of the `ratings` and of the `catalog`
Options = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class TableEntry:
    run_id: str  # the run that wrote the table; an earlier one if the table was kept
    rows: int
    lists: int | None  # how many items or users have a list, in a table with ranks
    files: dict[str, int]  # name -> bytes
    depends_on: list[str]
    about: dict[str, Any]
    footers: dict[str, list[int]] = field(default_factory=dict)  # name -> length and CRC-32 of its footer
    filtered_from: str | None = None  # the run that computed the table, if it was copied or filtered later

    @property
    def computed_in(self) -> str:
        """A run id, so these sort by time."""
        return self.filtered_from or self.run_id


@dataclass(frozen=True)
class Manifest:
    number: int
    run_id: str
    job: str
    published_at: str
    seconds: float
    origin: Origin
    settings: dict[str, Any]
    figures: dict[str, Any]
    tables: dict[str, TableEntry]
    build: int = 0  # the number of the run that began this build
    options: Options | None = None  # see pipelines/remembered.py. None in a model that predates the key
    exclusions: Options = field(default_factory=dict)  # see pipelines/exclusions.py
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

    @property
    def source(self) -> dict[str, Any]:
        return source_of(self.origin)

    def made_from(self, origin: Origin) -> bool:
        """Whether `origin` is the same input as this run's: the same rows, from one place, read one way."""
        return all(_same_rows(self.origin.get(part), origin.get(part)) for part in ("ratings", "catalog"))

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
        tables = {name: _from_keys(TableEntry, entry) for name, entry in stored["tables"].items()}
        own_build = stored.get("restores") or stored["number"]  # for a manifest that names none
        return _from_keys(cls, {"build": own_build, **stored, "tables": tables})


def table_folder(run_id: str, name: str) -> str:
    return f"{RUNS}/{run_id}/{name}"


def source_of(origin: Origin) -> dict[str, Any]:
    """Where the rows were read from and how, whatever they held that day."""
    return _without_content(origin.get("ratings") or origin.get("catalog") or {})


def _without_content(part: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in part.items() if key not in CONTENT_KEYS}


def _same_rows(first: dict[str, Any] | None, second: dict[str, Any] | None) -> bool:
    """By the checksum of the rows if both have one, and else by the files' sizes and dates."""
    if not first or not second:
        return not first and not second
    key = "checksum" if "checksum" in first and "checksum" in second else "fingerprint"
    return first[key] == second[key] and _without_content(first) == _without_content(second)


def _from_keys(kind: Any, stored: dict[str, Any]) -> Any:
    # Later releases may add keys without a new format version.
    return kind(**{known.name: stored[known.name] for known in fields(kind) if known.name in stored})
