"""Options of the neighbor tables."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from recsys_spark.registry import MEASURES
from recsys_spark.settings.base import Settings, split_commas

if TYPE_CHECKING:
    MeasureName = str
else:
    MeasureName = Literal[*MEASURES]
WeightingName = Literal["none", "binary", "tfidf", "bm25"]

MAX_TOP_K = 100_000


class ListSettings(Settings):
    top_k: int = Field(100, ge=1, le=MAX_TOP_K, description="Neighbors kept for each item.")


class ExclusionSettings(Settings):
    """Items that still count as evidence and get lists, but appear in none."""

    min_mean: float | None = Field(None, description="List only items whose mean rating is at least this.")
    exclude: str | None = Field(None, description="File of item ids, one a line, to leave out of every list.")
    item_where: str | None = Field(
        None,
        min_length=1,
        description="List only the items that meet this Spark SQL condition on the catalog.",
    )


class NeighborSettings(ListSettings):
    measure: MeasureName = Field("cosine", description="How two items' ratings are compared.")
    weighting: WeightingName = Field("none", description="Applied to the ratings before the measure.")
    min_ratings: int = Field(
        1, ge=0, description="Fewest ratings that an item needs, on both sides of a pair."
    )
    min_support: int = Field(1, ge=0, description="Fewest users that a pair must share (euclidean: 0).")
    shrinkage: float = Field(
        20, ge=0, description="Multiplies a score by support / (support + this) (euclidean: 0)."
    )
    alpha: float = Field(0.8, ge=0, le=5, description="rp3beta: the exponent on transition probabilities.")
    beta: float = Field(0.3, ge=0, le=5, description="rp3beta: the penalty on a popular neighbor.")
    engine: Literal["blocked", "join"] = Field(
        "blocked", description="join is the plain DataFrame self-join: the same result, far more slowly."
    )

    @model_validator(mode="before")
    @classmethod
    def _distances_need_no_shared_user(cls, values: dict[str, Any]) -> dict[str, Any]:
        return (
            {"shrinkage": 0, "min_support": 0, **values} if values.get("measure") == "euclidean" else values
        )


class ContentSettings(ListSettings):
    fields: Annotated[tuple[str, ...] | None, BeforeValidator(split_commas)] = Field(
        None,
        min_length=1,
        description="Catalog columns to compare, as a,b,c. By default, the descriptive ones.",
    )
    tokens: Literal["words", "values"] | None = Field(
        None,
        description="words counts words; values keeps a cell's values whole and apart by field. "
        "By default, words for titles and descriptions and values for the rest.",
    )
    term_weighting: Literal["none", "tfidf"] | None = Field(
        None,
        description="tfidf makes rare terms count more. With this option or --tokens, the score is the plain "
        "cosine of all terms. By default it is tfidf, and each field has its own weight.",
    )

    @property
    def is_plain_cosine(self) -> bool:
        return bool(self.tokens or self.term_weighting)
