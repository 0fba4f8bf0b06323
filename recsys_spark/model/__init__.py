"""Looking things up in a published model, with no Spark. The entry point is `model.model.Model`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recsys_spark.model.model import Model

__all__ = ["Model"]


def __getattr__(name: str) -> Any:
    if name != "Model":
        raise AttributeError(name)
    from recsys_spark.model.model import Model

    return Model
