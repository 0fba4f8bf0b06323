"""The API and the page as one ASGI application."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from recsys_spark.errors import RecsysError
from recsys_spark.serving import api
from recsys_spark.serving.errors import BodyLimit, handle_invalid_request, handle_user_error
from recsys_spark.serving.live import LiveModel
from recsys_spark.serving.monitoring import Metrics, Monitor

PAGE = Path(__file__).with_name("page")
# The browser then blocks other hosts and inline scripts.
PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'"}


def create_app(live: LiveModel, access_log: bool = False) -> FastAPI:
    app = FastAPI(
        title="recsys-spark",
        version="1",
        docs_url=None,  # both of FastAPI's own pages load their scripts from a CDN
        redoc_url=None,
        exception_handlers={RecsysError: handle_user_error, RequestValidationError: handle_invalid_request},
    )
    app.state.live, app.state.metrics = live, Metrics(live)
    app.add_middleware(BodyLimit)
    app.add_middleware(Monitor, app.state.metrics, access_log)
    app.include_router(api.router)
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html", headers=PAGE_HEADERS)

    return app
