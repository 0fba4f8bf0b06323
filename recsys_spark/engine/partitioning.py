"""Sending a row to a chosen partition, on any version of Spark. `repartitionById` needs 4.1."""

import numpy as np


def partition_keys(n_partitions: int) -> list[int]:
    """For each partition, an `int` that `repartition(n_partitions, column)` sends there.

    Repartitioning by the indices themselves would leave a third of the partitions empty.
    """
    candidates = np.arange(40 * n_partitions, dtype=np.uint32)  # misses a partition once in e^40
    _, keys = np.unique(spark_hash(candidates) % n_partitions, return_index=True)
    return np.resize(keys, n_partitions).tolist()


def spark_hash(values: np.ndarray) -> np.ndarray:
    """Spark's `hash` of 32-bit integers: Murmur3 with the seed 42."""
    u = np.uint32
    state = u(42) ^ _rotate(values * u(0xCC9E2D51), 15) * u(0x1B873593)
    state = (_rotate(state, 13) * u(5) + u(0xE6546B64)) ^ u(4)
    state = (state ^ state >> u(16)) * u(0x85EBCA6B)
    state = (state ^ state >> u(13)) * u(0xC2B2AE35)
    return (state ^ state >> u(16)).view(np.int32)


def _rotate(values: np.ndarray, bits: int) -> np.ndarray:
    return values << np.uint32(bits) | values >> np.uint32(32 - bits)
