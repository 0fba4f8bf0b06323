"""Running the application with uvicorn."""

import gc
import logging
import socket

import uvicorn

from recsys_spark.errors import PlatformError
from recsys_spark.serving.app import create_app
from recsys_spark.serving.live import LiveModel
from recsys_spark.store.runs import Location

log = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    """Bound here and not by uvicorn, for a clear error, and to learn which port 0 stands for."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise PlatformError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host."
        ) from None
    # Without it, a response's body can wait 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def create_server(live: LiveModel, access_log: bool = False) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(live, access_log), log_level="warning", access_log=False, lifespan="off", ws="none"
    )
    return uvicorn.Server(config)


def serve(uri: Location, host: str, port: int, only: str | None, access_log: bool) -> None:
    """Answer requests until the process is interrupted."""
    live = LiveModel(uri, only)
    server = create_server(live, access_log)
    gc.freeze()  # a full collection would otherwise walk every loaded module while requests wait
    with listen(host, port) as listener, live.following():
        run = live.current.run
        simulated = " (simulated ratings)" if live.current.simulated else ""
        log.info(
            "Serving run %d of %s%s at %s",
            run.manifest.number,
            run.folder.uri,
            simulated,
            address_of(listener),
        )
        server.run([listener])
