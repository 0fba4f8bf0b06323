"""The Prometheus metrics, and the access log."""

import logging
import time
from datetime import UTC, datetime
from urllib.parse import quote

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recsys_spark.serving.live import LiveModel

log = logging.getLogger(__name__)

LATENCIES = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
URL_CHARACTERS = "/?&=%+:,@;"


class Metrics:
    """Labels name a route and never an id, so the number of series is fixed."""

    def __init__(self, live: LiveModel) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("recsys_requests", "Requests.", ["route", "status"], registry=registry)
        self.latency = Histogram(
            "recsys_request_duration_seconds", "Latency.", ["route"], buckets=LATENCIES, registry=registry
        )
        self.fallbacks = Counter(
            "recsys_fallbacks", "Personal lists that held only popular items.", registry=registry
        )
        self.skipped = Counter(
            "recsys_skipped_items", "Posted items that the model lacks.", registry=registry
        )
        for name, meaning, value in (
            ("age_seconds", "Time since the served tables were computed.", lambda: live.current.age()),
            ("run", "The number of the run being served.", lambda: live.current.run.manifest.number),
            ("stale", "1 while the newest run or the --only file cannot be loaded.", lambda: live.stale),
        ):
            Gauge(f"recsys_model_{name}", meaning, registry=registry).set_function(value)


class Monitor:
    """Counts and times every request, and with `access_log` logs it."""

    def __init__(self, app: ASGIApp, metrics: Metrics, access_log: bool) -> None:
        self._app, self._metrics, self._access_log = app, metrics, access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_noting_status)
        finally:
            seconds, route = (
                time.perf_counter() - started,
                getattr(scope.get("route"), "path_format", "other"),
            )
            self._metrics.requests.labels(route, status).inc()
            self._metrics.latency.labels(route).observe(seconds)
            if self._access_log:
                log.info("%s %d %.1f ms", _request_line(scope), status, 1000 * seconds)


def _request_line(scope: Scope) -> str:
    """Percent-encoded, so that a request cannot forge a line."""
    target = quote(b"?".join(filter(None, (scope["raw_path"], scope["query_string"]))), URL_CHARACTERS)
    client = scope["client"][0] if scope.get("client") else "-"
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {quote(client, ':')} {scope['method']} {target}"
