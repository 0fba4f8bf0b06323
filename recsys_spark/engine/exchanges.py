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


def new_exchange(spark: SparkSession, settings: RuntimeSettings | None = None) -> Exchange:
    """What it stores lasts until that is released or the process ends."""
    kind = LocalExchange if is_local(spark) else ShuffleExchange
    return kind(spark, settings or RuntimeSettings())


@contextmanager
def open_exchange(spark: SparkSession, settings: RuntimeSettings | None = None) -> Iterator[Exchange]:
    with closing(new_exchange(spark, settings)) as exchange:
        yield exchange
