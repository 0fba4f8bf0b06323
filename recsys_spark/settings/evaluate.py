"""Options of `evaluate` and `tune`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from recsys_spark.settings.base import Settings, split_commas
from recsys_spark.settings.recommend import LONGEST_LIST, Algorithm


class SplitSettings(Settings):
    split: Literal["user-time", "time", "random"] = Field(
        "user-time", description="Hold out each user's latest ratings, the latest of all, or random ones."
    )
    test_share: float = Field(0.2, gt=0, lt=1, description="The share of the ratings that is held out.")
    relevant_from: float | None = Field(
        None,
        description="Lowest held-out rating that counts as a hit. By default 4 of 5, 8 of 10, or any event.",
    )
    max_users: int = Field(
        10_000, ge=1, description="With more users, a sample of about this many is scored."
    )
    n: int = Field(10, ge=1, le=LONGEST_LIST, description="Length of the lists that are scored.")
    as_json: bool = Field(False, alias="json", description="Print one JSON value.")


class EvaluateSettings(SplitSettings):
    test: str | None = Field(
        None,
        min_length=1,
        description="Your own held-out ratings, read as --data is. All of --data is then fitted.",
    )
    algorithms: Annotated[tuple[Algorithm, ...] | None, BeforeValidator(split_commas)] = Field(
        None,
        min_length=1,
        description="What to compare, as a,b,c. By default all; past 2M ratings, all but als and user-knn.",
    )

    @model_validator(mode="after")
    def _is_split_once(self) -> Self:
        if self.test and self.model_fields_set & {"split", "test_share"}:
            raise ValueError("--test is already held out, so it does not go with --split or --test-share.")
        return self


class TuneSettings(SplitSettings):
    to: str = Field("tuned.toml", description="The config file to write, for `build --config`.")

    @field_validator("to")
    @classmethod
    def _is_toml(cls, to: str) -> str:
        # The file is replaced without asking, so a typing error must not be able to name an input.
        if not to.lower().endswith(".toml"):
            raise ValueError("the settings are written as TOML, so the name must end in .toml")
        return to
