"""Options of the personal recommenders."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from recsys_spark.registry import ALGORITHMS
from recsys_spark.settings.base import Settings

if TYPE_CHECKING:
    Algorithm = str
else:
    Algorithm = Literal[*ALGORITHMS]

DEFAULT_ALGORITHM: Algorithm = "blend"
LONGEST_LIST = 1000
CHOSEN = " By default, the blend chooses it on a validation split."


class RecommendSettings(Settings):
    algorithm: Algorithm | None = Field(
        None, description="The personal recommender. By default, the one that build made, which is blend."
    )
    half_life: float | None = Field(
        None,
        ge=0,
        description="A rating's weight halves with every so many later ratings; 0 ignores time." + CHOSEN,
    )
    ease_items: int = Field(
        4000,
        ge=2,
        le=8000,
        description="Most items that EASE covers. The driver needs about 64 × this² bytes: 1 GB for 4,000.",
    )
    ease_l2: float | None = Field(None, ge=1, le=1e9, description="EASE's regularization." + CHOSEN)
    follow_weight: float | None = Field(
        None, ge=0, le=1000, description="blend: the weight of what users rate next; EASE has 1." + CHOSEN
    )
    knn_weight: float | None = Field(
        None, ge=0, le=1000, description="blend: the weight of cosine neighbors; EASE has 1." + CHOSEN
    )
    popularity_bias: float | None = Field(
        None, ge=-2, le=2, description="blend: scores grow with an item's count to this power." + CHOSEN
    )
    quality_bias: float | None = Field(
        None, ge=-2, le=2, description="blend: how much each star of an item's mean lifts its score." + CHOSEN
    )
    als_rank: int = Field(32, ge=1, le=256, description="als: factors for each item.")
    als_iterations: int = Field(10, ge=1, le=1000, description="als: rounds of fitting.")
    als_l2: float = Field(0.1, ge=1e-6, description="als: regularization, for each rating.")
    als_confidence: float = Field(
        2, gt=0, description="als: how much more a liked item counts than no rating."
    )
    seed: int = Field(0, ge=0, lt=2**31, description="Seeds ALS, random splits and samples of users.")


class RecommendAllSettings(Settings):
    n: int = Field(10, ge=1, le=LONGEST_LIST, description="Length of each user's list.")
