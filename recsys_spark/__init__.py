"""Exact similar-item tables and personal recommendations on Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recsys_spark.api import (
        content_neighbors,
        evaluate,
        item_neighbors,
        read_items,
        read_ratings,
        release,
        user_neighbors,
    )
    from recsys_spark.errors import RecsysError
    from recsys_spark.lookup.model import Model
    from recsys_spark.serving.pyfunc import log_to_mlflow

__all__ = [
    "Model",
    "RecsysError",
    "content_neighbors",
    "evaluate",
    "item_neighbors",
    "log_to_mlflow",
    "read_items",
    "read_ratings",
    "release",
    "user_neighbors",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that opening a model loads neither Spark nor Numba.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"Model": "lookup.model", "RecsysError": "errors", "log_to_mlflow": "serving.pyfunc"}.get(
        name, "api"
    )
    return getattr(import_module(f"{__name__}.{module}"), name)
