"""RP3beta (Paudel et al. 2016): the chance that a walk from an item, through a user, reaches the neighbor."""

from recsys_spark.similarity.measures.base import Measure, dot_product

# The values carry count^-α for both items. The factor turns the neighbor's into count^-β.
RP3BETA = Measure(
    dot_product, "walk", neighbor_factor=lambda counts, given: counts ** (given.alpha - given.beta)
)
