"""A model as an MLflow pyfunc, which answers without Spark."""

from __future__ import annotations

import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from recsys_spark.errors import PlatformError, SettingsError
from recsys_spark.lookup.model import Model
from recsys_spark.store.folders import Location, explained
from recsys_spark.store.manifest import HISTORIES, MANIFESTS
from recsys_spark.store.runs import StoredRun

if TYPE_CHECKING:
    import pandas as pd

# What look-ups import. The package itself travels inside the logged model.
LIBRARIES = [
    "anyascii",
    "filelock",
    "numba",
    "numpy",
    "pandas",
    "platformdirs",
    "psutil",
    "pyarrow",
    "pydantic",
    "rapidfuzz",
]
DEFAULT_LENGTH = 10


class Pyfunc:
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """For each row, a list in the column `items`: for its `user_id`, or else like its `item_id`."""
        import pandas as pd

        n, model = (params or {}).get("n", DEFAULT_LENGTH), self.model
        if ("user_id" in model_input) == ("item_id" in model_input):
            raise SettingsError("Give either a column user_id or a column item_id.")
        if "user_id" in model_input:
            lists = [model.recommend_rows(user_id, n=n) for user_id in model_input["user_id"]]
        else:
            lists = [
                [] if model.index.find(item_id) is None else model.similar_rows(item_id, n)
                for item_id in model_input["item_id"]
            ]
        shown = [[{key: row[key] for key in ("item_id", "title", "score")} for row in rows] for rows in lists]
        return pd.DataFrame({"items": shown}, model_input.index)


def log_to_mlflow(model: Model | Location = "model", name: str = "model", **options: Any) -> Any:
    """Log a copy of a model, or of a folder's current one. `options` go to `mlflow.pyfunc.log_model`."""
    try:
        import mlflow
    except ImportError:
        raise PlatformError(
            'MLflow is not installed. In a checkout, run `pip install ".[mlflow]"`.'
        ) from None
    model = model if isinstance(model, Model) else Model.open(model)
    with TemporaryDirectory() as scratch:
        _copy(model.run, folder := Path(scratch, "model"))
        defaults = {
            "signature": _signature(model),
            "pip_requirements": [f"{library}=={version(library)}" for library in LIBRARIES],
        }
        code = [str(Path(__file__).parent.parent)]
        return mlflow.pyfunc.log_model(
            name=name, loader_module=__name__, data_path=str(folder), code_paths=code, **defaults | options
        )


def _load_pyfunc(path: str) -> Pyfunc:
    """MLflow calls this by its name."""
    return Pyfunc(Model.open(path))


def _copy(run: StoredRun, target: Path) -> None:
    """This run alone, without the folder's earlier ones."""
    manifest = run.manifest
    for name, table in manifest.tables.items():
        (target / manifest.table_folder(name)).mkdir(parents=True)
        for path in (f"{manifest.table_folder(name)}/{file}" for file in table.files):
            with (
                explained("copy", run.folder.uri),
                run.folder.open(path) as source,
                (target / path).open("wb") as copy,
            ):
                shutil.copyfileobj(source, copy)
    (target / MANIFESTS).mkdir()
    (target / MANIFESTS / manifest.file_name).write_text(manifest.to_json(), encoding="utf-8")


def _signature(model: Model) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types.schema import Array, ColSpec, DataType, Object, ParamSchema, ParamSpec, Property, Schema

    types = {"item_id": model.index.ids.type}
    if model.run.has(HISTORIES):
        types["user_id"] = model.run.schema(HISTORIES).field("user_id").type
    ids = {
        name: DataType.long if pa.types.is_integer(kind) else DataType.string for name, kind in types.items()
    }
    item = [Property("item_id", ids["item_id"]), Property("title", "string"), Property("score", "double")]
    return ModelSignature(
        Schema([ColSpec(kind, name, required=False) for name, kind in ids.items()]),
        Schema([ColSpec(Array(Object(item)), "items")]),
        ParamSchema([ParamSpec("n", "long", DEFAULT_LENGTH)]),
    )
