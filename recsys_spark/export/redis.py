"""A table in Redis, with a key for each user or item.

An export writes the keys `recsys:NAME:VERSION:ID` under a new version, and then points `recsys:NAME:current`
at it. Until then no reader knows of them.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, groupby, islice
from operator import itemgetter

import orjson
import redis

from recsys_spark.errors import PlatformError, SettingsError
from recsys_spark.export.urls import ServerUrl
from recsys_spark.store.runs import StoredRun

BATCH_ROWS = 2**14
KEYS_AT_A_TIME = 500
GRACE_SECONDS = 60  # for a reader that has just read the old version's number

# Of two exports at once, the one that started later stays.
SWITCH = """
    if tonumber(redis.call('GET', KEYS[1]) or 0) > tonumber(ARGV[1]) then return 0 end
    redis.call('SET', KEYS[1], ARGV[1])
    return 1
"""
EXPIRE = """
    for _, key in ipairs(KEYS) do
        if redis.call('TTL', key) == -1 then redis.call('EXPIRE', key, ARGV[1]) end
    end
"""


def export(run: StoredRun, table: str, url: ServerUrl, name: str) -> str:
    if not re.fullmatch(r"[\w.-]+", name):
        raise SettingsError(
            f"--name {name!r}: for Redis, use letters, digits, dots, hyphens and underscores."
        )
    if table != "items" and "rank" not in run.schema(table).names:
        raise SettingsError(f"Redis takes items and the tables of lists, and {table} is neither.")
    prefix = f"recsys:{name}"
    try:
        with redis.Redis.from_url(url.whole, socket_connect_timeout=10, socket_timeout=60) as client:
            version = _write_version(client, prefix, _values(run, table))
            if not client.eval(SWITCH, 1, f"{prefix}:current", version):
                _expire(client, prefix, range(version, version + 1), 0)
                raise PlatformError(f"A later export to {prefix} of {url} has finished first, and stays.")
            _expire(client, prefix, range(version), GRACE_SECONDS)  # also those of killed exports
    except (redis.RedisError, ValueError, TypeError) as error:  # the last two are for a URL's parameters
        raise PlatformError(f"Cannot export to {url}: {url.redact(error)}") from None
    return f"the keys {prefix}:{version}:ID of {url}. {prefix}:current is now {version}"


def _values(run: StoredRun, table: str) -> Iterator[tuple[int | str, bytes]]:
    """Each id, and its JSON: an item's row, or a list's rows."""
    key = run.schema(table).names[0]
    rows = chain.from_iterable(batch.to_pylist() for batch in run.batches(table, BATCH_ROWS))
    for id_, group in groupby(rows, itemgetter(key)):
        own = list(group)
        yield id_, orjson.dumps(own[0] if table == "items" else own)


def _write_version(client: redis.Redis, prefix: str, values: Iterator[tuple[int | str, bytes]]) -> int:
    # Never below the current one, even if the counter was deleted or evicted.
    client.set(f"{prefix}:latest", client.get(f"{prefix}:current") or 0, nx=True)
    version = client.incr(f"{prefix}:latest")
    try:
        while some := {f"{prefix}:{version}:{id_}": value for id_, value in islice(values, KEYS_AT_A_TIME)}:
            client.mset(some)
    except BaseException:
        with suppress(redis.RedisError):  # a full server must not stay full
            _expire(client, prefix, range(version, version + 1), 0)
        raise
    return version


def _expire(client: redis.Redis, prefix: str, versions: range, seconds: int) -> None:
    found = client.scan_iter(f"{prefix}:[0-9]*:*", count=10 * KEYS_AT_A_TIME)
    keys = (key for key in found if int(key.split(b":")[2]) in versions)
    while some := list(islice(keys, KEYS_AT_A_TIME)):
        client.eval(EXPIRE, len(some), *some, seconds)
