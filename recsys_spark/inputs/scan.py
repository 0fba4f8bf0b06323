"""What the driver does with the tasks' report: scan again, raise an error, or return the result."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from recsys_spark.engine.exchange import StageOutput
from recsys_spark.errors import DataError
from recsys_spark.inputs.event_titles import most_frequent
from recsys_spark.inputs.formats.text import UnfinishedRowError
from recsys_spark.inputs.scale import ScaleDecision
from recsys_spark.inputs.validate import Assumptions, ScanReport

log = logging.getLogger(__name__)

REPORT = -2  # the key of the ScanReport among the summaries
DATE_ORDERS = ("day-first", "month-first")


@dataclass(frozen=True)
class Scan:
    output: StageOutput
    summaries: dict[int, Any]
    user_type: pa.DataType
    item_type: pa.DataType
    has_ratings: bool
    has_times: bool
    has_event_types: bool
    scale: ScaleDecision
    dropped: dict[str, int]  # rows, by reason
    rejected: list[dict[str, str]]  # file, reason, row: the malformed rows that --max-bad-rows allowed
    titles: pa.Table | None  # item_id, title
    notes: Sequence[str] = ()  # what was guessed about the values


def revise(assumptions: Assumptions, report: ScanReport) -> Assumptions:
    """The assumptions, corrected by what the whole input showed."""
    if assumptions.spark_splits and UnfinishedRowError in report.errors:
        log.info("A row spans lines, so each file is read again by one task")
        return replace(assumptions, spark_splits=False)
    if text_ids := report.text_ids:
        log.info(
            "Not all %s ids are integers, so they are read again as text", " and ".join(sorted(text_ids))
        )
        return replace(assumptions, text_ids=assumptions.text_ids | text_ids)
    seen = report.dates
    shown = [order for order in DATE_ORDERS if order in seen]
    if "either" in seen and len(shown) == 1:
        return replace(assumptions, date_order=shown[0])
    return assumptions


def conclude(
    output: StageOutput,
    summaries: dict[int, Any],
    assumptions: Assumptions,
    roles: Collection[str],
    scale: ScaleDecision,
    name: str,
) -> Scan:
    report = summaries[REPORT]
    dropped = report.dropped
    for error in report.errors.values():
        raise error
    _check_date_order(report.dates)
    rejected = [{"file": bad.file, "reason": bad.reason, "row": bad.row} for bad in report.bad_rows]
    if rejected:
        dropped["malformed"] = len(rejected)
    if not report.n_clean:
        reasons = ", ".join(f"{reason} ({count:,})" for reason, count in dropped.items())
        raise DataError(
            f"{name} has no usable rows: {reasons}." if dropped else f"{name} is empty: it has no rows."
        )

    return Scan(
        output,
        summaries,
        user_type=assumptions.id_type("user"),
        item_type=assumptions.id_type("item"),
        has_ratings="rating" in roles or "event" in roles,
        scale=scale,
        has_times="time" in roles,
        has_event_types="event" in roles,
        dropped=dict(dropped),
        rejected=rejected,
        titles=most_frequent(report.titles, 1).select(["item_id", "title"]) if report.titles else None,
    )


def _check_date_order(seen: dict[str, tuple[str, str]]) -> None:
    if all(order in seen for order in DATE_ORDERS):
        examples = ", and ".join(f"{seen[order][1]} in {seen[order][0]} is {order}" for order in DATE_ORDERS)
        raise DataError(f"The dates disagree: {examples}. Write them one way, or pass --time-column none.")
    if seen.keys() == {"either"}:
        file, example = seen["either"]
        raise DataError(
            f"{file} has dates such as {example}, and none shows whether the day or the month comes first. "
            "Pass --time-format day-first or --time-format month-first."
        )
