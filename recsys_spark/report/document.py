"""Figures to one HTML page that needs no other file."""

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined

from recsys_spark.lookup.items import display_title
from recsys_spark.report import charts
from recsys_spark.report.distributions import Figures


def render(figures: Figures, rated_items: pa.Table) -> str:
    """`rated_items` gives the dots of the one chart whose data is too long for the figures."""
    templates = Environment(
        loader=PackageLoader("recsys_spark.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number=_number, percent=_percent, display_title=display_title)
    return templates.get_template("report.html").render(
        figures,
        charts=charts,
        item_counts=rated_items["rating_count"].to_numpy(),
        item_mean_ratings=rated_items["mean_rating"].to_numpy(),
    )


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:,.2f}".rstrip("0").rstrip(".")


def _percent(share: float, decimals: int = 1) -> str:
    return f"{share:.{decimals}%}"
