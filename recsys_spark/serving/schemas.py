"""What the API takes, with its limits, and what it gives. The OpenAPI description comes from these."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationError,
    model_validator,
)

from recsys_spark.lookup.charts import SINCE
from recsys_spark.lookup.exports import LARGEST_EXPORT
from recsys_spark.lookup.model import Chart
from recsys_spark.lookup.options import Filters, Id, ListOptions, SimilarOptions

MOST_ROWS = 1000
MOST_ITEMS = 50_000  # MovieLens' heaviest user has about 32,000 ratings
LONGEST_QUERY = 500
LARGEST_BODY = LARGEST_EXPORT

ItemId = StrictInt | StrictStr
By = Literal["ratings", "content", "hybrid"]
Length = Annotated[int, Field(ge=1, le=MOST_ROWS, description="How many rows to list.")]


class StrictModel(BaseModel):
    # A misspelt filter that was ignored would show what the caller meant to hide.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Query(StrictModel):
    """Read here and not by FastAPI, which inspects each field on each request: 40% of a look-up's time."""

    @classmethod
    def of(cls, request: Request) -> Self:
        given = request.query_params
        values: dict[str, Any] = dict(given)
        for name in values.keys() & {"exclude", "only"}:
            values[name] = given.getlist(name)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None

    @classmethod
    def openapi(cls) -> dict[str, Any]:
        schema = cls.model_json_schema()
        return {
            "parameters": [
                {"name": name, "in": "query", "required": name in schema.get("required", ()), "schema": field}
                for name, field in schema["properties"].items()
            ]
        }


class SearchQuery(Query):
    q: str = Field(max_length=LONGEST_QUERY, description="A whole, half-typed or misspelt title.")
    n: Length = 10


class ListQuery(Query, Filters):
    """Here `only` is always ids, and never the name of a file."""

    n: Length = 10
    exclude: list[ItemId] = Field([], max_length=MOST_ITEMS, description="Ids to leave out.")
    only: list[ItemId] | None = Field(None, max_length=MOST_ITEMS, description="List only these ids.")


class SimilarQuery(ListQuery, SimilarOptions):
    by: By | None = Field(None, description="Left out: the table built last.")


class TopQuery(ListQuery):
    order: Chart = "most-rated"
    since: str | None = Field(None, max_length=40, description=SINCE)


class PersonalQuery(ListQuery, ListOptions):
    pass


class Rating(StrictModel):
    item_id: ItemId
    rating: StrictFloat | None = Field(None, description="On the model's scale. Left out: a plain like.")
    timestamp: datetime | None = Field(
        None, description="ISO 8601, or epoch seconds or milliseconds. Left out: newer than those before it."
    )

    def as_tuple(self) -> tuple[Id, float | None, float | None]:
        time = self.timestamp
        return (
            self.item_id,
            self.rating,
            time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else None,
        )


class RatingsBody(PersonalQuery):
    model_config = ConfigDict(strict=True, defer_build=False)

    user_id: ItemId | None = Field(None, description="The ratings are then this user's newest, as a cart is.")
    ratings: list[Rating] = Field(
        [], max_length=MOST_ITEMS, description="Oldest first; the last counts most."
    )

    @model_validator(mode="after")
    def _is_for_someone(self) -> Self:
        if self.user_id is None and "ratings" not in self.model_fields_set:
            raise ValueError("Give ratings, a user_id or both")
        return self


class EvidenceBody(StrictModel):
    item_id: ItemId
    others: list[ItemId] = Field(max_length=MOST_ROWS)


class LookupBody(StrictModel):
    item_ids: list[ItemId] = Field(max_length=MOST_ITEMS)


class Item(BaseModel):
    item_id: int | str
    title: str
    year: int | None
    genres: list[str]
    rating_count: int | None
    mean_rating: float | None
    imdb_id: str | None


class Listed(Item):
    rank: int
    score: float


class Neighbor(Listed):
    support: int = Field(description="Users who rated both items; by content, the terms that they share.")
    distance: float | None = Field(None, description="Only in a Euclidean table.")


class Recommendation(Listed):
    reason: str
    because_id: int | str | None = Field(description="The rated item that the reason names.")


class RatedItem(Item):
    rating: float | None


class ExportMatches(BaseModel):
    matched: list[RatedItem]
    unmatched: list[str]
    unrated: list[str]
    not_films: list[str] = Field(description="IMDb's games, series and episodes.")


class Shared(BaseModel):
    item_id: int | str
    users: int | None = Field(description="Who have both items; null if no stored list says.")
    terms: dict[str, list[str]] = Field(description="By field of the catalog. `words` are those of its text.")


class Overview(BaseModel):
    run: int
    published_at: str
    simulated: bool = Field(description="The ratings are the built-in sample's, which are made up.")
    data_set: str = Field(description="The same for all runs on one source.")
    films: bool
    n_items: int
    n_users: int | None
    n_ratings: int | None
    genres: list[str]
    neighbors: dict[By, str | None] = Field(description="The measure of each table of neighbors.")
    default_by: By | None
    personal: bool = Field(description="Whether the model can recommend.")
    scale: tuple[float, float] | None = Field(description="The lowest and highest rating; null for events.")
    trending_days: int | None = Field(description="A `since` that holds enough users; null without times.")
    repeats: bool = Field(description="Whether users often come back to an item, so that `seen` is of use.")


class Health(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    status: Literal["ok"]
    run: int
    simulated: bool
    stale: bool = Field(description="The newest run or the --only file cannot be loaded. The log says why.")
    model_age_seconds: int = Field(description="Since the served tables were computed.")


class Refusal(BaseModel):
    detail: str
