"""What all groups of options share."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from recsys_spark.errors import SettingsError


class Settings(BaseModel):
    """A frozen group of options. The field `top_k` is `--top-k`, and its description is the help text."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, reporting all problems together under their command-line names."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise SettingsError("\n".join(_explain(problem) for problem in error.errors())) from None


def flag(field: str) -> str:
    return ("-" if len(field) == 1 else "--") + field.replace("_", "-")


def split_commas(value: object) -> object:
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


def _explain(problem: Mapping[str, Any]) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return message
    name = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        return f"Unknown option {name!r}. --help lists the options that this job takes."
    if problem["type"] == "missing":
        return f"{flag(name)} is required."
    return f"{flag(name)} {problem['input']!r}: {message[0].lower()}{message[1:]}."
