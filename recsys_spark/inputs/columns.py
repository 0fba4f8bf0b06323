"""Which column holds the user, the item, the rating, the event type, the time and the title."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from recsys_spark.errors import DataError
from recsys_spark.inputs.formats.base import FirstRows
from recsys_spark.inputs.spelling import MISSING, is_number, name_key, parse_number
from recsys_spark.settings.input import NONE, InputSettings
from recsys_spark.wording import counted

# Each role's usual names, in tiers: a later tier counts only if no column is in an earlier one.
# Quantities and prices are left out on purpose: they say little about what a user likes.
USUAL_NAMES = {
    "user": (
        "userid uid useridx",
        "customerid visitorid reviewerid memberid clientid accountid profileid readerid listenerid",
        "user customer visitor reviewer member client reader listener rater",
        "username",
        "personid",
    ),
    "item": (
        "itemid iid itemidx",
        "movieid filmid productid bookid artistid songid trackid gameid animeid articleid businessid videoid",
        "stockcode sku productcode itemcode asin isbn",
        "item movie film product book song track game article",
        "artist",
        "contentid",
    ),
    "rating": (
        "rating ratings",
        "stars starrating score overall userrating yourrating bookrating reviewscore",
        "plays playcount listens listencount weight",
    ),
    "event": ("eventtype", "event", "eventname actiontype interactiontype behaviortype", "action behavior"),
    "time": (
        "timestamp",
        "time ts datetime unixtime unixreviewtime eventtime ratedat",
        "date invoicedate orderdate purchasedate ratingdate daterated reviewdate eventdate createdat",
    ),
    "title": (
        "title",
        "movietitle filmtitle booktitle producttitle itemtitle primarytitle",
        "moviename productname itemname artistname",
        "description",
    ),
}
REQUIRED = ("user", "item")
EPOCH_TIMES_FROM = 10**7  # larger than any rating or play count

_WIDE = "looks like a wide table, with a column for each item. Jobs need one row for each rating: unpivot it."
WRITTEN_DATE = re.compile(r"[0-9]+[-/. ]\w+[-/. ][0-9]+|[A-Za-z]{3,9}\.? [0-9]{1,2},? [0-9]{4}")


def chosen_columns(settings: InputSettings) -> dict[str, str]:
    """The roles that the user gave a column, or `none`."""
    return {role: name for role in USUAL_NAMES if (name := getattr(settings, f"{role}_column"))}


def usual_keys(roles: Iterable[str]) -> set[str]:
    return {key for role in roles for tier in USUAL_NAMES[role] for key in tier.split()}


def known_names(settings: InputSettings) -> set[str]:
    """The keys of the names by which a header is recognized."""
    chosen = {name for name in chosen_columns(settings).values() if not name.isdigit() and name != NONE}
    return usual_keys(USUAL_NAMES) | set(map(name_key, chosen))


def find_column(names: Sequence[str], wanted: str) -> str | None:
    """The column with that name, however it is spelled, or at that position."""
    if wanted in names:
        return wanted
    if wanted.isdecimal():
        return names[int(wanted) - 1] if 1 <= int(wanted) <= len(names) else None
    return next((name for name in names if name_key(name) == name_key(wanted)), None)


def usual_columns(names: Sequence[str], tiers: Sequence[str]) -> list[str]:
    """The columns in the first tier that has any."""
    for tier in tiers:
        if found := [name for name in names if name_key(name) in tier.split()]:
            return found
    return []


def assign_roles(
    head: FirstRows, from_folders: FirstRows, has_header: bool, settings: InputSettings, file: str
) -> dict[str, str]:
    """Options come first, then the file's own columns, then the names of its folders."""
    names = [*head, *from_folders]
    listing = (
        f"Its columns are {', '.join(names)}."
        if has_header
        else f"It has {counted(len(head), 'column')} and no header."
    )
    chosen = chosen_columns(settings)
    roles = {}
    for role, wanted in chosen.items():
        if found := find_column(names, wanted):
            roles[role] = found
        elif wanted != NONE and role != "title":  # the title may be the catalog's
            raise DataError(f"--{role}-column {wanted}: {file} has no such column. {listing}")
    if not has_header and settings.items:
        roles.pop("title", None)  # a position in the catalog

    free = [name for name in head if name not in roles.values()]
    unassigned = [role for role in USUAL_NAMES if role not in chosen]
    if has_header:
        roles |= roles_by_name(free, unassigned, file)
    else:
        roles |= _by_position(head, free, unassigned, file)
    for role, name in roles_by_name(
        list(from_folders), [r for r in unassigned if r not in roles], file
    ).items():
        if role != "time" or _is_time(from_folders[name][0]):  # a folder may be called date=latest
            roles[role] = name
    if "item" not in roles and "title" in roles:
        roles["item"] = roles["title"]
    if missing := [role for role in REQUIRED if role not in roles]:
        if "item" in missing and "rating" not in roles and _is_wide(head, least=3 if "user" in roles else 4):
            raise DataError(f"{file} {_WIDE} {listing} Otherwise, choose with --item-column.")
        options = " and ".join(f"--{role}-column" for role in missing)
        raise DataError(f"{file} has no {' or '.join(missing)} column. {listing} Choose with {options}.")
    if roles["user"] == roles["item"]:
        raise DataError(f"--user-column and --item-column both name {roles['user']} of {file}.")
    return roles


def roles_by_name(free: list[str], unassigned: list[str], file: str) -> dict[str, str]:
    roles = {}
    for role in unassigned:
        found = usual_columns(free, USUAL_NAMES[role]) or _nested_columns(free, USUAL_NAMES[role])
        if len(found) > 1 and role not in ("title", "event"):
            raise DataError(
                f"In {file}, {' or '.join(found)} could be the {role}. Choose with --{role}-column."
            )
        if found:
            roles[role] = found[0]
    return roles


def _nested_columns(names: Sequence[str], tiers: Sequence[str]) -> list[str]:
    """Such as `properties.product_id` or `context.user.id`. Not `item.rating`, which describes the item."""
    entities = " ".join((*USUAL_NAMES["user"], *USUAL_NAMES["item"])).split()
    paths = {name: name.split(".") for name in names if "." in name}
    endings = {
        name: ".".join(path[-2:]) if name_key(path[-2]) in entities else path[-1]
        for name, path in paths.items()
    }
    found = usual_columns(list(endings.values()), tiers)
    return [name for name, ending in endings.items() if ending in found]


def _is_wide(head: FirstRows, least: int) -> bool:
    """Whether each of the columns after the first holds only ratings and gaps, as in a pivot table."""
    cells = [cell for column in list(head.values())[1:] for cell in column]
    return len(head) >= least and bool(cells) and all(cell in MISSING or is_number(cell) for cell in cells)


def _by_position(head: FirstRows, free: list[str], unassigned: list[str], file: str) -> dict[str, str]:
    """MovieLens's order: user, item, rating, time. Either of the last two may be absent."""
    filled = {name: cells for name in free if (cells := [cell for cell in head[name] if cell not in MISSING])}
    ids = [role for role in REQUIRED if role in unassigned]
    roles = dict(zip(ids, filled, strict=False))
    rest = list(filled)[len(ids) :]
    if len(rest) > 2 and not ids:
        return roles  # a wide file, of which the user has named the columns that matter
    times = [name for name in rest if _mostly(map(_is_time, filled[name]))]
    numbers = [name for name in rest if name not in times and _mostly(map(is_number, filled[name]))]
    has_words = len(times) + len(numbers) < len(rest) and len(ids) == len(REQUIRED) and "rating" in unassigned
    if _is_wide(head, least=6):
        raise DataError(f"{file} {_WIDE} Otherwise, give positions with --user-column and --item-column.")
    if len(rest) > 2 or has_words or any(_has_fractions(filled[name]) for name in roles.values()):
        example = ", ".join(cells[0] for cells in head.values())
        raise DataError(
            f"{file} has no header, and its rows do not read as user, item, rating, time: {example}. "
            "Give positions with --user-column, --item-column, --rating-column, --event-column and "
            "--time-column."
        )
    guessed = dict(zip(("rating", "time"), numbers, strict=False)) | dict(zip(["time"], times, strict=False))
    return roles | {role: name for role, name in guessed.items() if role in unassigned}


def _mostly(answers: Iterable[bool]) -> bool:
    counts = Counter(answers)
    return counts[True] >= counts[False]


def _has_fractions(cells: Sequence[str]) -> bool:
    numbers = [parse_number(cell) for cell in cells]
    return None not in numbers and any(number % 1 for number in numbers if number)


def _is_time(cell: str) -> bool:
    return (parse_number(cell) or 0) >= EPOCH_TIMES_FROM or bool(WRITTEN_DATE.match(cell))
