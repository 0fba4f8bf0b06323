"""Why an item is in a personal list."""

from enum import IntEnum

from recsys_spark.inputs.scale import RatingScale


class Reason(IntEnum):
    LIKED = 0
    RATED = 1  # neither liked nor disliked
    SIMILAR_USERS = 2
    POPULAR = 3
    SEEN = 4


# The first two are followed by the rated item's title, and the last by `seen_text`.
REASON_TEXTS = (
    "because you liked ",
    "because you rated ",
    "liked by users with tastes like yours",
    "popular",
    "",
)


def seen_text(amount: float, scale: RatingScale, are_orders: bool) -> str:
    """`amount` is the user's mark, or else the number of events."""
    if scale.explicit:
        return "in your history" if scale.zero_is_unrated and not amount else f"you rated this {amount:g}"
    if are_orders:
        return "you ordered this " + ("once" if amount == 1 else f"{amount:,.0f} times")
    return "in your history" + ("" if amount == 1 else f" {amount:,.0f} times")
