"""ease: the blend with EASE as its only part among the most rated items, and no content."""

from recsys_spark.algorithms.blend import EASE_OPTIONS, Blend


class Ease(Blend):
    search_space = EASE_OPTIONS
    fixed_at_zero = ("follow_weight", "knn_weight", "popularity_bias", "quality_bias")
    uses_content = False
