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


class RecommendSettings(Settings):
    algorithm: Algorithm | None = Field(
        None, description="The personal recommender. By default, the one that build made, which is blend."
    )
    half_life: float | None = Field(
        None,
        ge=0,
        description="A rating's weight halves with every so many later ratings; 0 ignores time. "
        "By default 1.5 to 3 for blend, as users have more ratings, and otherwise 4.",
    )
    follow_weight: float | None = Field(
        None, ge=0, le=1000, description="blend: the weight of what users like next. By default 2."
    )
    popularity_bias: float | None = Field(
        None, ge=-2, le=2, description="blend: multiplies scores by the item's count to this power."
    )
    quality_bias: float | None = Field(
        None, ge=-2, le=2, description="blend: how much each star of an item's mean lifts its score."
    )
    ease_items: int = Field(
        4000,
        ge=2,
        le=8000,
        description="ease: most items that it covers. The driver needs about 32 × this² bytes.",
    )
    ease_l2: float | None = Field(
        None, ge=1, le=1e9, description="ease: regularization. By default 250, and more past 5,000 users."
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
