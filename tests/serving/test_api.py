import json
from urllib.parse import quote

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from recsys_spark.lookup.model import Model
from recsys_spark.lookup.options import SimilarOptions
from recsys_spark.serving import schemas


@pytest.fixture(scope="module")
def client(films, served):
    with served(films) as address, httpx.Client(base_url=address, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def shop_client(shop, served):
    with served(shop) as address, httpx.Client(base_url=address, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def matrix(client):
    return client.get("/api/search", params={"q": "teh matrix"}).json()[0]


def ids(rows):
    return [row["item_id"] for row in rows]


def test_search_resolves_a_typo_and_finds_nothing_for_nothing(client, matrix):
    assert "Matrix" in matrix["title"]
    assert matrix["year"] == 1999
    assert client.get("/api/search", params={"q": " "}).json() == []
    assert client.get("/api/search", params={"q": "zzzzqqqq"}).json() == []


@pytest.mark.parametrize("by", ["ratings", "content", "hybrid"])
def test_similar_is_what_the_command_prints(client, films, matrix, cli, by):
    answer = client.get(f"/api/items/{matrix['item_id']}/similar", params={"n": 7, "by": by}).json()
    assert len(answer) == 7
    assert answer == json.loads(
        cli("similar", "--id", matrix["item_id"], "--by", by, "-n", 7, "--json", "--model", films)
    )


def test_a_users_list_is_what_the_command_prints(client, films, cli):
    answer = client.get("/api/users/7/recommendations", params={"n": 5}).json()
    assert len(answer) == 5
    assert answer == json.loads(cli("recommend", "--user", 7, "-n", 5, "--json", "--model", films))


def test_an_unknown_user_gets_the_popular_items_and_is_told(client):
    answer = client.get("/api/users/nobody/recommendations").json()
    assert len(answer) == 10
    assert all(row["reason"].startswith("popular") for row in answer)


def test_posted_ratings_give_a_list_with_reasons(client, matrix):
    body = {"ratings": [{"item_id": matrix["item_id"], "rating": 5}], "n": 6}
    answer = client.post("/api/recommendations", json=body).json()
    assert len(answer) == 6
    assert matrix["item_id"] not in ids(answer)
    assert "Matrix" in answer[0]["reason"]


@pytest.mark.parametrize("route", ["similar", "user", "posted", "top"])
def test_filters_apply_before_the_cut(client, matrix, route):
    def ask(**options):
        if route == "posted":
            ratings = [{"item_id": matrix["item_id"], "rating": 5}]
            return client.post("/api/recommendations", json={"ratings": ratings, **options}).json()
        paths = {
            "similar": f"items/{matrix['item_id']}/similar",
            "user": "users/7/recommendations",
            "top": "top",
        }
        return client.get(f"/api/{paths[route]}", params=options).json()

    passing = [
        row
        for row in ask(n=1000)
        if "Drama" in row["genres"] and row["rating_count"] >= 20 and row["mean_rating"] >= 3.2
    ]
    narrowed = ask(n=3, genre="drama", min_ratings=20, min_mean=3.2, exclude=ids(passing[:2]))
    assert len(narrowed) == 3
    assert ids(narrowed) == ids(passing[2:5])


def test_an_export_is_matched_and_the_rest_named(client, matrix):
    export = "Date,Name,Year,Letterboxd URI,Rating\n,The Matrix,1999,,4.5\n,No Such Film,2020,,3\n"
    answer = client.post("/api/exports", content=export).json()
    assert [(row["item_id"], row["rating"]) for row in answer["matched"]] == [(matrix["item_id"], 4.5)]
    assert len(answer["unmatched"]) == 1
    assert "No Such Film" in answer["unmatched"][0]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/api/items/999999/similar", 404, "999999"),
        ("/api/items/abc/similar", 404, "abc"),
        (f"/api/items/{2**70}", 404, str(2**70)),
        ("/api/items/1/similar?n=0", 422, "n: Input should be greater than or equal to 1"),
        ("/api/items/1/similar?n=1001", 422, "1000"),
        ("/api/items/1/similar?n=many", 422, "integer"),
        ("/api/items/1/similar?by=magic", 422, "'ratings', 'content' or 'hybrid'"),
        ("/api/items/1/similar?genre=Polka", 422, "Polka"),
        ("/api/items/1/similar?genere=Drama", 422, "genere"),
        ("/api/items/1/similar?min_mean=nan", 422, "finite"),
        ("/api/search", 422, "q: Field required"),
        (f"/api/search?q={'a' * 501}", 422, "500"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_query_is_refused_with_its_cause(client, path, status, cause):
    response = client.get(path)
    assert response.status_code == status
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"ratings": [{"item_id": 1, "timestamp": "soon"}]}', 422, "timestamp"),
        ('{"ratings": [{"item_id": 1, "rating": "good"}]}', 422, "ratings.0.rating"),
        ('{"ratings": [{"item_id": 1, "rating": NaN}]}', 422, "finite"),
        ('{"ratings": [{"item_id": 1, "rating": 50}]}', 422, "50"),
        ('{"ratings": [{"item_id": true, "rating": 5}]}', 422, "ratings.0.item_id"),
        ('{"ratings": {"1": 5}}', 422, "list"),
        ('{"ratings": [], "n": 1001}', 422, "1000"),
        ('{"ratings": [', 422, "not JSON"),
        ("", 422, "body"),
        ('{"user_id": 1, "only": "stock.txt"}', 422, "only"),
        (r'{"ratings": [], "\ud800": 1}', 422, "unicode"),
        (json.dumps({"ratings": [{"item_id": 1}] * 50_001}), 422, "50000"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_body_is_refused_with_its_cause(client, body, status, cause):
    response = client.post("/api/recommendations", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_a_body_that_is_not_sent_as_json_is_told_so(client):
    response = client.post("/api/recommendations", data={"ratings": "1"})
    assert response.status_code == 422
    assert "Content-Type" in response.json()["detail"]


@pytest.mark.parametrize("path", ["/api/recommendations", "/api/exports"])
def test_a_body_past_the_limit_is_refused_even_with_no_declared_length(client, path):
    response = client.post(path, content=(b" " * 2**20 for _ in range(21)))
    assert response.status_code == 413
    assert "20 MiB" in response.json()["detail"]


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(codec=None), max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["item_id", "rating"]), inner)
    ),
    max_leaves=5,
)


@given(text=st.text(min_size=1), value=ANY_JSON, key=st.sampled_from(list(schemas.RatingsBody.model_fields)))
def test_no_request_is_a_server_error(client, text, value, key):
    body = json.dumps({"ratings": [], key: value})
    responses = [
        client.get("/api/search", params={"q": text}),
        client.get(f"/api/items/{quote(text, safe='')}/similar"),
        client.get(f"/api/users/{quote(text, safe='')}/recommendations"),
        client.post("/api/exports", content=text),
        client.post("/api/recommendations", content=body, headers={"Content-Type": "application/json"}),
    ]
    assert all(response.status_code < 500 for response in responses)


@pytest.mark.parametrize(
    ("path", "shape"),
    [
        ("/api/items/1/similar", schemas.Neighbor),
        ("/api/users/7/recommendations", schemas.Recommendation),
        ("/api/search?q=star", schemas.Listed),
        ("/api/top?order=best-rated", schemas.Listed),
    ],
)
def test_answers_have_the_shape_that_openapi_declares(client, path, shape):
    rows = client.get(path).json()
    declared = client.get("/openapi.json").json()["components"]["schemas"][shape.__name__]
    assert TypeAdapter(list[shape]).validate_python(rows, strict=True)
    assert rows[0].keys() <= declared["properties"].keys()


def test_openapi_lists_a_routes_parameters_with_their_limits(client):
    route = client.get("/openapi.json").json()["paths"]["/api/items/{item_id}/similar"]["get"]
    parameters = {parameter["name"]: parameter["schema"] for parameter in route["parameters"]}
    assert parameters.keys() == {"item_id", "n", "by", *SimilarOptions.model_fields}
    assert parameters["n"]["maximum"] == 1000


def test_the_sample_is_labelled_and_no_path_is_shown(client, shop_client, shop):
    health = client.get("/healthz").json()
    assert health.pop("model_age_seconds") >= 0
    assert health == {"status": "ok", "run": 1, "simulated": True, "stale": False}
    assert client.get("/api/model").json()["simulated"]
    assert not shop_client.get("/api/model").json()["simulated"]
    assert str(shop.parent) not in shop_client.get("/api/model").text


@pytest.mark.parametrize("item_id", ["tea/green 100g", "007", "7", "50% off?#1&2", "crème"])
def test_any_text_is_an_id(shop_client, shop, item_id):
    path = f"/api/items/{quote(item_id, safe='')}"
    assert shop_client.get(path).json()["item_id"] == item_id
    assert shop_client.get(f"{path}/similar").json() == Model.open(shop).similar_rows(item_id) != []


def test_a_slash_in_an_id_need_not_be_escaped(shop_client):
    assert shop_client.get("/api/items/tea/green 100g/similar").json()
    assert shop_client.get("/api/users/eu/buyer 3/recommendations").json()[0]["reason"].startswith("because")


def test_a_table_that_the_model_lacks_is_named_with_the_remedy(long_ids, served):
    with served(long_ids) as address:
        remedies = {f"items/{2**62}/similar?by=content": "build", "users/1/recommendations": "recommend-all"}
        for path, job in remedies.items():
            response = httpx.get(f"{address}/api/{path}", trust_env=False)
            assert response.status_code == 404
            assert f"`recsys-spark {job}`" in response.json()["detail"]  # and not the server's path
