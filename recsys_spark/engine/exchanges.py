"""The exchange that suits a session."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from recsys_spark.engine.exchange import Exchange
from recsys_spark.engine.local_exchange import LocalExchange
from recsys_spark.engine.platform import is_local
from recsys_spark.engine.shuffle_exchange import ShuffleExchange
from recsys_spark.settings.runtime import RuntimeSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# Not freed with a result's Python object: a frame that was derived from it may still need the rows.
_kept: set[Exchange] = set()


def new_exchange(spark: SparkSession, settings: RuntimeSettings | None = None) -> Exchange:
    """What it stores lasts until that is released or the process ends."""
    kind = LocalExchange if is_local(spark) else ShuffleExchange
    return kind(spark, settings or RuntimeSettings())


@contextmanager
def open_exchange(spark: SparkSession, settings: RuntimeSettings | None = None) -> Iterator[Exchange]:
    with closing(new_exchange(spark, settings)) as exchange:
        yield exchange


@contextmanager
def kept_exchange(spark: SparkSession, settings: RuntimeSettings) -> Iterator[Exchange]:
    """For a result of the library. Unless the block fails, it stays open until `close_kept`."""
    exchange = new_exchange(spark, settings)
    try:
        yield exchange
    except BaseException:
        exchange.close()
        raise
    _kept.add(exchange)


def is_kept(exchange: Exchange) -> bool:
    return exchange in _kept


def close_kept(exchanges: set[Exchange] | None) -> None:
    """None stands for all."""
    for exchange in _kept & (exchanges or _kept):
        _kept.remove(exchange)
        exchange.close()
