"""What the first rows of a file or DataFrame say about how to read all of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from recsys_spark.errors import DataError
from recsys_spark.inputs.cells import looks_like_integers
from recsys_spark.inputs.columns import REQUIRED, WRITTEN_DATE, assign_roles
from recsys_spark.inputs.formats.base import FirstRows
from recsys_spark.inputs.scale import ValueKind
from recsys_spark.inputs.spelling import decimal_mark, name_key
from recsys_spark.inputs.times import shows_day_first, usual_time_format
from recsys_spark.settings.input import NONE, InputSettings
from recsys_spark.wording import counted

# The words by which the name of a rating column says what it holds.
_MARK_NAME = re.compile("rating|star|score|overall|grade")
_COUNT_NAME = re.compile(
    "count|cnt|plays|listens|clicks|views|visits|orders|quantity|qty|amount|weight|playtime"
)
MOST_TYPES_AT_START = 50  # with more in the first rows, a column called `event` does not hold types


@dataclass(frozen=True)
class ColumnMapping:
    """The column of each role in one file or DataFrame, and how the first rows are written."""

    name: str  # of the file or table
    columns: dict[str, str]  # role -> column
    text_ids: frozenset[str] = frozenset()  # the roles whose ids are not all integers
    decimal: str | None = None  # the ratings' decimal mark
    time_format: str | None = None
    shows_day_first: bool = False
    has_dates: bool = False  # written ones, among which a small number is a mistake
    unused: tuple[str, ...] = ()
    by_position: bool = False  # which column is the user and which the item is only assumed

    @property
    def value_kind(self) -> ValueKind:
        if "event" in self.columns:
            return "counts"
        return _kind_by_name(self.columns["rating"]) if "rating" in self.columns else "none"


def _kind_by_name(column: str) -> ValueKind:
    name = name_key(column.rpartition(".")[2])
    return "marks" if _MARK_NAME.search(name) else "counts" if _COUNT_NAME.search(name) else "unknown"


def map_columns(
    name: str,
    head: FirstRows,
    settings: InputSettings,
    has_header: bool = True,
    partition: Mapping[str, str] | None = None,
) -> ColumnMapping:
    """A column with no cells in `head` is typed, and nothing is guessed about it."""
    from_folders = {column: [value] for column, value in (partition or {}).items()}
    columns = assign_roles(head, from_folders, has_header, settings, name)
    _choose_between_marks_and_events(columns, {**head, **from_folders}, settings, name)
    cells = {role: {**head, **from_folders}[column] for role, column in columns.items()}
    times = cells.get("time", [])
    return ColumnMapping(
        name,
        columns,
        frozenset(role for role in REQUIRED if not looks_like_integers(set(cells[role]) - {columns[role]})),
        decimal=settings.decimal or decimal_mark(cells.get("rating", [])),
        time_format=settings.time_format or usual_time_format(columns.get("time", ""), times),
        shows_day_first=shows_day_first(times),
        has_dates=any(map(WRITTEN_DATE.search, times)),
        unused=tuple(column for column in head if column not in columns.values()),
        by_position=not has_header and not (settings.user_column or settings.item_column),
    )


def check_order_of_ids(mapping: ColumnMapping, n_users: int, n_items: int, n_ratings: int) -> None:
    """With no header, some exports put the item first. Most of their "items" then occur once or twice."""
    is_movielens = mapping.name.endswith(("/u.data", "/ratings.dat"))
    is_lopsided = n_items >= 20 * n_users or (n_items >= 3 * n_users and n_ratings < 5 * n_items)
    if mapping.by_position and n_items >= 20 and is_lopsided and not is_movielens:
        user, item = (mapping.columns[role] for role in REQUIRED)
        raise DataError(
            f"{mapping.name} has no header, and has {counted(n_users, 'id')} in column {user} and "
            f"{n_items:,} in column {item}, so the items may come first. If they do, pass --user-column "
            f"{item} --item-column {user}; if not, --user-column {user} --item-column {item}."
        )


def _choose_between_marks_and_events(
    columns: dict[str, str], head: FirstRows, settings: InputSettings, file: str
) -> None:
    """Event weights multiply counts, but not marks. Of those two, the one that the options name is kept."""
    wants_events = settings.event_weights or settings.event_column not in (None, NONE)
    if "event" not in columns:
        if settings.event_weights:
            raise DataError(
                f"--event-weights: {file} has no column of event types. Choose with --event-column."
            )
        return
    has_marks = "rating" in columns and _kind_by_name(columns["rating"]) != "counts"
    if wants_events:
        if has_marks and not settings.rating_column:
            del columns["rating"]
    elif has_marks and not settings.rating_column and "" in head[columns["rating"]]:
        raise DataError(
            f"{file} has event types in {columns['event']}, and only some rows have a {columns['rating']}. "
            "Pass --rating-column none to weigh the events, or, for the ratings alone, "
            f'--event-column none --where "{columns["rating"]} IS NOT NULL".'
        )
    elif has_marks or len(set(head[columns["event"]])) > MOST_TYPES_AT_START:
        del columns["event"]
