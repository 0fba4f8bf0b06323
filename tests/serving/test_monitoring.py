import logging

import httpx
from prometheus_client.parser import text_string_to_metric_families


def test_metrics_count_by_route_and_the_log_has_a_line_for_each_request(films, served, caplog):
    caplog.set_level(logging.INFO, "recsys_spark.serving.monitoring")
    with served(films, access_log=True) as address, httpx.Client(base_url=address, trust_env=False) as client:
        for path in ("users/1/recommendations", "users/a%0Db/recommendations", "items/0/similar", "nothing"):
            client.get(f"/api/{path}")
        client.post("/api/recommendations", json={"ratings": [{"item_id": 1}, {"item_id": "new"}]})
        families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert found["recsys_requests_total", "/api/users/{user_id}/recommendations", "200"] == 2
    assert found["recsys_requests_total", "/api/items/{item_id}/similar", "404"] == 1
    assert found["recsys_requests_total", "other", "404"] == 1
    assert found["recsys_request_duration_seconds_count", "/api/recommendations"] == 1
    assert found["recsys_fallbacks_total",] == found["recsys_skipped_items_total",] == 1
    assert found["recsys_model_age_seconds",] > 0 and found["recsys_model_stale",] == 0
    assert len(caplog.messages) == 6
    assert " 127.0.0.1 GET /api/users/a%0Db/recommendations 200 " in caplog.messages[1]
