"""From what `--to` names to the module that writes there."""

from importlib import import_module
from pathlib import Path

from recsys_spark.errors import PlatformError, SettingsError
from recsys_spark.export import files
from recsys_spark.export.urls import ServerUrl
from recsys_spark.store.runs import StoredRun

# By scheme: the name of a module here, and of the extra that installs its client.
SERVERS = {"postgresql": "postgres", "postgres": "postgres", "redis": "redis", "rediss": "redis"}


def export_table(run: StoredRun, table: str, to: str, name: str | None = None) -> str:
    """Returns where the rows went, in words that hold no password."""
    scheme, is_url, _ = to.partition("://")
    if is_url and (extra := SERVERS.get(scheme)):
        try:
            server = import_module(f"{__package__}.{extra}")
        except ImportError as error:
            raise PlatformError(
                f'This export needs a client ({error}). In a checkout, run `pip install ".[{extra}]"`.'
            ) from None
        return server.export(run, table, ServerUrl(to), name or table)
    if is_url or Path(to).suffix.lower() not in files.WRITERS:  # `to` may hold a password
        raise SettingsError(
            f"--to takes a local file that ends in {', '.join(files.WRITERS)}, "
            "or a URL that starts with postgresql:// or redis://."
        )
    if name:
        raise SettingsError("--name is for PostgreSQL and Redis. A file's name is in --to.")
    files.export(run, table, Path(to).expanduser())
    return to
