"""The routes. Each takes the current run once and asks `Model`; none holds logic of its own.

Look-ups take less time than handing them to a thread would, so they are `async` and run on the event loop.
What reads files or works through a long body goes to a thread, as FastAPI's plain functions do by themselves.
"""

from functools import partial
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from recsys_spark.lookup.charts import least_ratings
from recsys_spark.lookup.exports import match_export
from recsys_spark.lookup.model import Model
from recsys_spark.lookup.options import Id
from recsys_spark.serving import schemas
from recsys_spark.serving.overview import overview

router = APIRouter(
    responses={"4XX": {"model": schemas.Refusal, "description": "A bad request, and its cause"}}
)

FEW_RATINGS = 200
CSV_BODY = {"requestBody": {"required": True, "content": {"text/csv": {"schema": {"type": "string"}}}}}


def _model(request: Request) -> Model:
    return request.app.state.live.current


def _answer(model: Model, value: Any, more: dict[str, str] | None = None) -> Response:
    # A ready Response skips FastAPI's pass over each row, which would cost more than the look-up.
    headers = {"X-Model-Run": str(model.run.manifest.number), **(more or {})}
    return Response(orjson.dumps(value), headers=headers, media_type="application/json")


@router.get(
    "/api/items/{item_id:path}/similar",
    response_model=list[schemas.Neighbor],
    openapi_extra=schemas.SimilarQuery.openapi(),
)
async def similar(request: Request, item_id: str) -> Response:
    """An item's neighbors, the most alike first."""
    model, query = _model(request), schemas.SimilarQuery.of(request)
    rows = model.similar_rows(item_id, query.n, query.by, query)
    note = {"X-Short-List": model.why_short(item_id, query.by, len(rows))} if len(rows) < query.n else None
    return _answer(model, rows, note)


@router.get("/api/search", response_model=list[schemas.Listed], openapi_extra=schemas.SearchQuery.openapi())
async def search(request: Request) -> Response:
    """The items that a title may mean, the likeliest first."""
    model, query = _model(request), schemas.SearchQuery.of(request)
    found = model.search(query.q, query.n) if query.q.strip() else []
    return _answer(model, [{**item, "rank": rank, "score": 1 / rank} for rank, item in enumerate(found, 1)])


@router.get(
    "/api/users/{user_id:path}/recommendations",
    response_model=list[schemas.Recommendation],
    openapi_extra=schemas.PersonalQuery.openapi(),
)
def recommend_to_user(request: Request, user_id: str) -> Response:
    """A known user's list. An unknown user gets what is popular lately, with the reason `popular`."""
    return _recommend(request, user_id, [], schemas.PersonalQuery.of(request))


@router.post("/api/recommendations", response_model=list[schemas.Recommendation])
async def recommend_from_ratings(request: Request, body: schemas.RatingsBody) -> Response:
    """A list for these ratings, which are not stored. `X-Skipped-Items` counts those that the model lacks."""
    recommend = partial(_recommend, request, body.user_id, body.ratings, body)
    is_quick = body.user_id is None and len(body.ratings) <= FEW_RATINGS
    return recommend() if is_quick else await run_in_threadpool(recommend)


def _recommend(
    request: Request, user_id: Id | None, ratings: list[schemas.Rating], query: schemas.PersonalQuery
) -> Response:
    model, counters = _model(request), request.app.state.metrics
    answer = model.personal_list(user_id, [rated.as_tuple() for rated in ratings], query.n, query)
    counters.fallbacks.inc(answer.is_fallback)
    counters.skipped.inc(len(answer.skipped))
    headers = {"X-Skipped-Items": str(len(answer.skipped)), "X-Known-User": str(answer.is_known).lower()}
    return _answer(model, answer.rows, headers)


@router.post("/api/exports", response_model=schemas.ExportMatches, openapi_extra=CSV_BODY)
async def match_titles(request: Request) -> Response:
    """Turn a Letterboxd or IMDb export into ratings of this model's items. Nothing is stored."""
    return await run_in_threadpool(_match_titles, _model(request), await request.body())


def _match_titles(model: Model, export: bytes) -> Response:
    found = match_export(model, export)
    matched = [{**model.item(item_id), "rating": rating} for item_id, rating in found.ratings]
    return _answer(model, {"matched": matched, **{name: getattr(found, name) for name in found._fields[1:]}})


@router.get("/api/top", response_model=list[schemas.Listed], openapi_extra=schemas.TopQuery.openapi())
async def top(request: Request) -> Response:
    """The most rated or the best rated items."""
    model, query = _model(request), schemas.TopQuery.of(request)
    return _chart(model, query) if query.since is None else await run_in_threadpool(_chart, model, query)


def _chart(model: Model, query: schemas.TopQuery) -> Response:
    least = least_ratings(model.index_since(query.since), query) if query.order == "best-rated" else None
    rows = model.top_rows(query.order, query.n, query, query.since)
    return _answer(model, rows, None if least is None else {"X-Min-Ratings": str(least)})


@router.post("/api/items/shared", response_model=list[schemas.Shared])
def shared(request: Request, body: schemas.EvidenceBody) -> Response:
    """What one item has in common with each of some others."""
    model = _model(request)
    position, *others = map(model.index.position, [body.item_id, *body.others])
    return _answer(model, model.evidence.between(position, others))


@router.post("/api/items/lookup", response_model=list[schemas.Item])
def look_up(request: Request, body: schemas.LookupBody) -> Response:
    """Those of the given items that the model has."""
    model = _model(request)
    positions = map(model.index.find, body.item_ids)
    return _answer(model, [model.index.describe(position) for position in positions if position is not None])


@router.get("/api/items/{item_id:path}", response_model=schemas.Item)
async def item(request: Request, item_id: str) -> Response:
    """One item."""
    model = _model(request)
    return _answer(model, model.item(item_id))


@router.get("/api/model", response_model=schemas.Overview)
async def describe_model(request: Request) -> Response:
    """What the run being served holds."""
    model = _model(request)
    return _answer(model, overview(model).model_dump())


@router.get("/healthz", response_model=schemas.Health)
async def health(request: Request) -> Response:
    """Answers as soon as the server listens, by which time a run is loaded."""
    model = _model(request)
    run, stale = model.run.manifest.number, request.app.state.live.stale
    state = {"status": "ok", "run": run, "simulated": model.simulated, "stale": stale}
    return _answer(model, state | {"model_age_seconds": int(model.age())})


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """Requests, latency, fallbacks and the model's age, for Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)
