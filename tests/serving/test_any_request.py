"""No request gets a 500, whatever its values."""

import json
from urllib.parse import quote

import httpx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

ODD_TEXTS = [
    "",
    " ",
    "1",
    "7",
    "007",
    "Alien",
    "Comedy",
    "tt0078748",
    "1979",
    "4.5",
    "-1",
    "1e999",
    "-1e999",
    "nan",
    "inf",
]
ODD_TEXTS += [
    "1e30",
    "9" * 25,
    "9" * 400,
    "9" * 5000,
    "²",
    "٣",
    "\0",
    "\ud800",
    '"',
    "\r",
    "\n",
    "(",
    "x" * 140_000,
]
ODD_TEXTS += ["Alien (²²²²)", f"Alien {'9' * 30}", "../", "best-rated", "content"]
TEXTS = st.sampled_from(ODD_TEXTS) | st.text(max_size=8)
VALUES = st.recursive(
    TEXTS
    | st.none()
    | st.booleans()
    | st.integers(-2, 9)
    | st.floats()
    | st.sampled_from([2**63, -(2**64), 10**400]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=3,
)
OPTIONS = st.sampled_from(["n", "genre", "min_ratings", "min_mean", "exclude", "by", "order", "q"])
PATHS = [
    "/api/items/{}/similar",
    "/api/items/{}",
    "/api/users/{}/recommendations",
    "/api/search",
    "/api/top",
    "/page/{}",
]
HEADERS = ["Name,Year,Rating", "Const,Your Rating,Title,Year", "Name;Year;Rating"]

many = settings(max_examples=250)


@pytest.fixture(scope="module", params=["films", "shop"])
def client(request, served):
    with (
        served(request.getfixturevalue(request.param)) as address,
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        yield client


def escaped(text):
    return quote(text[:6000], safe="", errors="surrogatepass")


@many
@given(st.sampled_from(PATHS), st.just("1") | TEXTS, st.dictionaries(OPTIONS, TEXTS, max_size=2))
def test_any_query(client, path, name, options):
    query = "&".join(f"{key}={escaped(value)}" for key, value in options.items())
    assert client.get(f"{path.format(escaped(name))}?{query}").status_code < 500


@many
@given(
    st.lists(
        st.fixed_dictionaries({"item_id": st.just(7) | VALUES}, optional={"rating": VALUES}), max_size=2
    ),
    st.dictionaries(OPTIONS | TEXTS, VALUES, max_size=1),
)
def test_any_body(client, ratings, options):
    bodies = {
        "/api/recommendations": {"ratings": ratings} | options,
        "/api/items/lookup": {"item_ids": [rating["item_id"] for rating in ratings]},
    }
    for path, body in bodies.items():
        sent = client.post(path, content=json.dumps(body), headers={"Content-Type": "application/json"})
        assert sent.status_code < 500


@many
@given(st.sampled_from(HEADERS), st.lists(st.lists(st.just("4") | TEXTS, min_size=4, max_size=4), max_size=2))
@example(HEADERS[0], [["Alien", "1e999", "4", ""]])
def test_any_export(client, header, rows):
    separator = ";" if ";" in header else ","
    lines = [header, *(separator.join(row[: header.count(separator) + 1]) for row in rows)]
    assert (
        client.post("/api/exports", content="\n".join(lines).encode(errors="surrogatepass")).status_code < 500
    )
