"""One line for each thing that reading the ratings guessed or left out, with the option that settles it."""

from collections.abc import Iterator, Sequence

from recsys_spark.inputs.events import EventWeights
from recsys_spark.inputs.mapping import ColumnMapping
from recsys_spark.inputs.ratings_files import RatingsFile
from recsys_spark.inputs.scale import ScaleDecision
from recsys_spark.inputs.validate import Assumptions, ScanReport
from recsys_spark.settings.input import InputSettings
from recsys_spark.wording import counted

COLUMNS_SHOWN = 12


def on_columns(
    name: str, mappings: Sequence[ColumnMapping], files: Sequence[RatingsFile], settings: InputSettings
) -> Iterator[str]:
    mapping = mappings[0]
    found = ", ".join(f"{role} in column {column}" for role, column in mapping.columns.items())
    counts_once = mapping.value_kind == "none" and settings.duplicates != "sum"
    yield f"Reading {name}: {found}" + ("; no rating, so each pair counts 1" if counts_once else "")
    if mapping.by_position:
        yield "There is no header, so the columns are taken in that order (--user-column, --item-column)"
    free = [f"--{role}-column" for role in ("rating", "event", "time") if role not in mapping.columns]
    if mapping.unused and free:
        more = ", ..." if len(mapping.unused) > COLUMNS_SHOWN else ""
        yield f"Columns not used: {', '.join(mapping.unused[:COLUMNS_SHOWN])}{more} ({', '.join(free)})"
    for file in [file for file in files if file.reader.skipped_lines][:1]:
        lines = counted(file.reader.skipped_lines, "line")
        yield f"Skipping {lines} above the table in {file.mapping.name} (--header)"
    if not settings.decimal and any(mapping.decimal == "comma" for mapping in mappings):
        yield "Ratings are read with a decimal comma (--decimal)"
    if not settings.time_format:
        for time_format in sorted({mapping.time_format for mapping in mappings if mapping.time_format}):
            yield f"The times are numbers that look like dates, and are read as {time_format} (--time-format)"


def on_values(
    report: ScanReport,
    assumptions: Assumptions,
    decision: ScaleDecision,
    mapping: ColumnMapping,
    events: EventWeights,
) -> Iterator[str]:
    scale, unrated = decision.scale, decision.rules.unrated
    if "event" in mapping.columns:
        yield events.in_words(report.event_types)
    if "rating" in mapping.columns and scale.explicit:
        zero = f', and {unrated:g} is taken as "seen, not rated"' if scale.zero_is_unrated else ""
        yield f"The rating scale is {scale.low:g} to {scale.high:g}{zero} (--rating-scale)"
    elif "rating" in mapping.columns:
        kind = "all 1" if scale.low == scale.high == 1 else "taken as counts"
        yield f"The ratings are {kind}: any positive value is a like (--rating-scale)"
    if "either" in report.dates:
        yield f"Dates such as {report.dates['either'][1]} are read {assumptions.date_order} (--time-format)"
    if report.n_undated:
        yield f"With no time, and taken as the oldest: {counted(report.n_undated, 'row')} (--time-column)"
