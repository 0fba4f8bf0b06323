"""Every bad request gets a 4xx and `{"detail": "the cause"}`."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recsys_spark import hints
from recsys_spark.errors import ModelError, NotFoundError, RecsysError
from recsys_spark.serving.schemas import LARGEST_BODY

log = logging.getLogger(__name__)

PROBLEMS_SHOWN = 5
LONGEST_DETAIL = 1000  # causes quote what was sent, which may be megabytes


async def handle_user_error(request: Request, error: RecsysError) -> JSONResponse:
    if isinstance(error, ModelError) and error.__cause__:  # a failed read, not a missing table
        log.warning("%s", error)
        return _error_response(
            503, "The model's files cannot be read at the moment. The server's log says why."
        )
    # The server's paths stay private.
    detail = str(error).replace(
        hints.folder_option("--out", request.app.state.live.current.run.folder.uri), ""
    )
    return _error_response(404 if isinstance(error, NotFoundError | ModelError) else 422, detail)


async def handle_invalid_request(_: Request, error: RequestValidationError) -> JSONResponse:
    return _error_response(422, " ".join(map(_explain, error.errors()[:PROBLEMS_SHOWN])))


def _explain(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "json_invalid":
        return f"The body is not JSON: {problem['ctx']['error']}."
    if isinstance(problem["input"], bytes):
        return "Send the body as JSON, with the header Content-Type: application/json."
    if problem["type"] == "extra_forbidden":
        return f"Unknown parameter {problem['loc'][-1]!r}; /openapi.json lists those that exist."
    where = ".".join(map(str, problem["loc"])).removeprefix("body.")
    return f"{where}: {problem['msg']}."


def _error_response(status: int, detail: str) -> JSONResponse:
    return JSONResponse({"detail": detail[:LONGEST_DETAIL]}, status)


class BodyLimit:
    """Stops reading a body at the limit, whether or not its length was declared."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > LARGEST_BODY:
                raise HTTPException(413, f"The body is larger than the limit of {LARGEST_BODY >> 20} MiB.")
            return message

        await self._app(scope, receive_within_limit, send)
