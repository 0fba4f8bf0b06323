"""Where the ratings and the catalog are, and how to read them."""

import codecs
import math
from typing import Literal

from pydantic import Field, NonNegativeInt, field_validator

from recsys_spark.settings.base import Settings

NONE = "none"
COUNTS = "counts"
FRAME = "the DataFrame"  # in the place of --data
TIME_FORMATS = ("day-first", "month-first", "seconds", "milliseconds", "spreadsheet")


def parse_weights(text: str) -> dict[str, float]:
    pairs = [pair.rpartition("=") for pair in text.split(",") if pair.strip()]
    if not pairs or not all(name.strip() and _is_finite(weight) for name, _, weight in pairs):
        raise ValueError("write each type with its weight, as view=1,purchase=5")
    return {name.strip(): float(weight) for name, _, weight in pairs}


def parse_scale(text: str) -> tuple[float, float]:
    low, _, high = text.partition(":")
    if not (_is_finite(low) and _is_finite(high) and float(low) < float(high)):
        raise ValueError(f"write the lowest and the highest mark, as 1:7; or {COUNTS}")
    return float(low), float(high)


def _is_finite(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


class InputSettings(Settings):
    data: str | None = Field(
        None,
        description="The ratings: a file, folder, zip or URI, table:NAME, a MovieLens name such as ml-25m, "
        "or sample. Left out: the input and the options that the model was built with.",
    )
    items: str | None = Field(None, description="The catalog, when it is not beside the ratings; or none.")
    user_column: str | None = Field(None, description="The users' column: a name, or a position from 1.")
    item_column: str | None = Field(None, description="The items' column: a name, or a position from 1.")
    rating_column: str | None = Field(None, description="The ratings' column, or none to count each pair 1.")
    time_column: str | None = Field(None, description="The times' column, or none to ignore times.")
    title_column: str | None = Field(None, description="The titles' column in the catalog or the ratings.")
    event_column: str | None = Field(None, description="The column of event types, or none to ignore them.")
    event_weights: str | None = Field(
        None,
        description="Weights for event types, as view=1,purchase=5,dislike=-3. Others keep their default.",
    )
    duplicates: Literal["latest", "sum", "max"] | None = Field(
        None,
        description="What several rows for one user and item become. By default, marks take the latest, "
        "and counts and events add up.",
    )
    rating_scale: str | None = Field(
        None,
        description="The lowest and highest mark, as 1:7; or counts. By default, a guess that is printed.",
    )
    where: str | None = Field(None, description="A Spark SQL condition on the ratings' own columns.")
    header: Literal["auto", "yes", "no"] = Field("auto", description="Whether the ratings have column names.")
    separator: str | None = Field(None, description="What separates cells, if not , ; | :: tab or space.")
    encoding: str | None = Field(None, description="The encoding of text files that are not UTF-8.")
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark, which settles numbers such as 1,234."
    )
    time_format: str | None = Field(
        None, description=f"How times are written: {', '.join(TIME_FORMATS)}, or a pattern such as %y%m%d."
    )
    max_bad_rows: NonNegativeInt = Field(
        0, le=1_000_000, description="Malformed rows to set aside in the table `rejected`, not stop at."
    )

    @field_validator(
        "user_column",
        "item_column",
        "rating_column",
        "time_column",
        "title_column",
        "event_column",
        mode="before",
    )
    @classmethod
    def _position_as_text(cls, value: object) -> object:
        return str(value) if type(value) is int else value

    @field_validator("event_weights", mode="before")
    @classmethod
    def _usable_weights(cls, value: object) -> object:
        if isinstance(value, dict):  # a TOML table, or Python's
            value = ",".join(f"{name}={weight}" for name, weight in value.items())
        if isinstance(value, str):
            parse_weights(value)
        return value

    @field_validator("rating_scale")
    @classmethod
    def _usable_scale(cls, value: str | None) -> str | None:
        if value is not None and value != COUNTS:
            parse_scale(value)
        return value

    @field_validator("data", "items")
    @classmethod
    def _not_blank(cls, value: str | None) -> str | None:
        # An unset shell variable would otherwise mean the working directory.
        if value is not None and not value.strip():
            raise ValueError("give a path, or leave the option out")
        return value

    @field_validator("separator")
    @classmethod
    def _usable_separator(cls, value: str | None) -> str | None:
        if value is not None and (not value or set(value) & set('"\r\n')):
            raise ValueError("a separator cannot be empty, a quote or a line end")
        return "\t" if value in ("tab", "\\t") else value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            return value and codecs.lookup(value).name
        except LookupError:
            raise ValueError("no such encoding; usual ones are cp1252, latin-1 and utf-16") from None

    @field_validator("time_format")
    @classmethod
    def _known_time_format(cls, value: str | None) -> str | None:
        if value is not None and value not in TIME_FORMATS and "%" not in value:
            raise ValueError(f"choose from {', '.join(TIME_FORMATS)}, or give a strptime pattern")
        return value
