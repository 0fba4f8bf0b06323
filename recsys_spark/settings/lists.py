"""The list options. The look-ups, the jobs, Python and HTTP all take these definitions."""

from typing import Literal

from pydantic import Field

from recsys_spark.settings.base import Settings

Seen = Literal["exclude", "include", "only"]
ONLY_FILE = "File of item ids, such as what is in stock: list only these."


class DiversitySettings(Settings):
    diversity: float = Field(
        0, ge=0, le=1, description="From 0 to 1: how far an item gives way when it is much like one above it."
    )


class SeenSettings(Settings):
    seen: Seen = Field(
        "exclude",
        description="What the user already has: left out, ranked among the rest, or alone (buy again).",
    )


class JobListSettings(DiversitySettings, SeenSettings):
    only: str | None = Field(None, min_length=1, description=ONLY_FILE)
