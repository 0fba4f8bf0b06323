"""Event types, such as view and purchase, to weights."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.errors import DataError
from recsys_spark.inputs.cells import as_text
from recsys_spark.inputs.spelling import name_key
from recsys_spark.settings.input import parse_weights
from recsys_spark.wording import counted

# A dislike outweighs a purchase and a few views, and an event that undoes another cancels it.
_TYPES_BY_WEIGHT = {
    1: "view views viewed click clicks pageview pv detail detailview viewitem productview productviewed play",
    3: "like liked thumbsup upvote bookmark favorite favourite fav save wishlist addtowishlist follow share "
    "comment commentcreated cart carts addtocart addcart addedtocart addtobasket productadded",
    5: "purchase purchased buy bought order orders ordered ordercompleted transaction checkout",
    0: "impression",
    -1: "skip skipped",
    -3: "unlike unfavorite unfollow removefromcart removecart productremoved",
    -5: "return returned refund refunded",
    -10: "dislike disliked thumbsdown downvote hide notinterested",
}
DEFAULT_WEIGHTS = {
    name: float(weight) for weight, names in _TYPES_BY_WEIGHT.items() for name in names.split()
}
MOST_TYPES = 1000
TYPES_SHOWN = 20


@dataclass(frozen=True)
class EventWeights:
    given: dict[str, float] = field(default_factory=dict)  # by `name_key`

    @staticmethod
    def parse(option: str | None) -> "EventWeights":
        given = parse_weights(option) if option else {}
        return EventWeights({name_key(name): weight for name, weight in given.items()})

    def of(self, event_type: str) -> float:
        key = name_key(event_type)
        return self.given.get(key, DEFAULT_WEIGHTS.get(key, 1))

    def weigh(self, column: pa.Array, seen: Counter[str], file: str) -> pa.Array:
        """Each row's weight. The rows of each type are added to `seen`."""
        coded = as_text(column).fill_null("").dictionary_encode()
        types = [text.strip().lower() for text in coded.dictionary[: MOST_TYPES + 1].to_pylist()]
        if len(seen.keys() | types) > MOST_TYPES or len(coded.dictionary) > MOST_TYPES:
            raise DataError(
                f"{file} has over {MOST_TYPES:,} event types. Name their column with --event-column, "
                "or pass --event-column none."
            )
        for count in pc.value_counts(coded.indices).to_pylist():
            seen[types[count["values"]]] += count["counts"]
        return pa.array(map(self.of, types), pa.float64()).take(coded.indices)

    def in_words(self, seen: Counter[str]) -> str:
        commonest = dict(seen.most_common(TYPES_SHOWN))
        shown = [
            f"{name or '(empty)'}={self.of(name):g} ({counted(n, 'row')})"
            for name, n in sorted(seen.items(), key=lambda pair: (-pair[1], pair[0]))
            if self.of(name) != 1 or name in commonest
        ]
        if n_others := len(seen) - len(shown):
            shown.append(f"{counted(n_others, 'other type')}=1")
        absent = ", ".join(sorted(self.given.keys() - set(map(name_key, seen))))
        return f"Event weights (--event-weights): {', '.join(shown)}" + (absent and f". No row has: {absent}")
