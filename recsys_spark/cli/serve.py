"""`recsys-spark serve`."""

from contextlib import suppress

import click

from recsys_spark.cli.options import model_option
from recsys_spark.settings.lists import ONLY_FILE


@click.command()
@model_option
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. There is no login: whoever can reach it can read any user's list.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one."
)
@click.option("--only", metavar="FILE", help=f"{ONLY_FILE} It is read again when it changes.")
@click.option("--access-log", is_flag=True, help="Log each request on standard error. Paths hold user ids.")
def serve(model_uri: str, host: str, port: int, only: str | None, access_log: bool) -> None:
    """Serve the API and the page. New runs are taken up as they are published."""
    from recsys_spark.serving import server

    with suppress(KeyboardInterrupt):  # the usual way to stop, so not a failure
        server.serve(model_uri, host, port, only, access_log)
