"""Where a job publishes its tables."""

import re

from pydantic import Field, field_validator

from recsys_spark.settings.base import Settings


class OutputSettings(Settings):
    out: str | None = Field(
        None,
        min_length=1,
        description="The model folder: a path, or any URI that Spark writes. "
        "It is `model` by default in local mode, and required on a cluster.",
    )
    table_prefix: str | None = Field(
        None, description="Also publish to the catalog: `db.films` gives `db.films_neighbors` and so on."
    )
    keep_runs: int = Field(
        3,
        ge=2,
        description="How many builds to keep for `rollback`, the new one included. Once given, it stays.",
    )
    fresh: bool = Field(
        False, description="Start afresh: take only --data and --items from the model, and no other option."
    )
    accept_changes: bool = Field(
        False,
        description="Publish even if the input or the coverage has fallen by more than half since the last "
        "run on the same source, or the ids have changed type.",
    )

    @field_validator("table_prefix")
    @classmethod
    def _is_a_table_name(cls, prefix: str | None) -> str | None:
        if prefix is not None and not re.fullmatch(r"([\w-]+\.){0,2}\w+", prefix, re.ASCII):
            raise ValueError("Use [catalog.][schema.]name, in letters, digits and underscores")
        return prefix
