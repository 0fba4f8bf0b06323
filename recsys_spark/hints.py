"""Commands that a message suggests, written so that they run as printed."""

import os
import shlex
from pathlib import Path

DEFAULT_MODEL = "model"


def program_name() -> str:
    return os.environ.get("RECSYS_SPARK_COMMAND", "recsys-spark")


def command(*words: object, model: object = None, out: object = None) -> str:
    """`model` or `out` is the model's folder, for the option of that name."""
    quoted = shlex.join(map(str, words))
    return f"{program_name()} {quoted}{folder_option('--model', model)}{folder_option('--out', out)}"


def folder_option(option: str, folder: object) -> str:
    """Empty for the default folder."""
    is_default = folder is None or str(folder) in (DEFAULT_MODEL, str(Path(DEFAULT_MODEL).resolve()))
    return "" if is_default else f" {option} {shlex.quote(str(folder))}"
