"""What the user asked of spark-submit, read the way that spark-submit reads it."""

import argparse
import os
import re
from dataclasses import dataclass
from pathlib import Path

from recsys_spark.errors import SettingsError

# The flags that bear on what submit.sh adds, and the property that each one sets.
_PROPERTY_OF_FLAG = {
    "--master": "spark.master",
    "--remote": "spark.remote",
    "--deploy-mode": "spark.submit.deployMode",
    "--driver-memory": "spark.driver.memory",
    "--executor-cores": "spark.executor.cores",
    "--archives": "spark.archives",
    "--files": "spark.files",
    "--py-files": "spark.submit.pyFiles",
}


@dataclass(frozen=True)
class SparkOptions:
    words: list[str]  # to pass on as they are
    given: dict[str, str]  # the properties that the command line sets
    properties: dict[str, str]  # the same, over the properties file
    environment: str | None  # submit.sh's own --environment

    @property
    def master(self) -> str:
        return self.properties.get("spark.master") or os.environ.get("MASTER") or "local[*]"

    @property
    def is_local(self) -> bool:
        return self.master.partition("[")[0] == "local"

    @property
    def is_cluster_mode(self) -> bool:
        return self.properties.get("spark.submit.deployMode") == "cluster"

    def extended(self, flag: str, uris: list[str]) -> list[str]:
        """`flag` with `uris` after the user's own: spark-submit keeps only the last of a repeated flag."""
        own = self.properties.get(_PROPERTY_OF_FLAG[flag])
        if own is None and self.master == "yarn":
            own = self.properties.get(f"spark.yarn.dist.{flag.removeprefix('--')}")
        return [flag, ",".join(filter(None, [own, *uris]))] if uris else []


def read_options(words: list[str], spark_home: Path) -> SparkOptions:
    ours = _parser()
    ours.add_argument("--environment")
    own, words = ours.parse_known_args(words)

    sparks = _parser()
    for flag, key in _PROPERTY_OF_FLAG.items():
        sparks.add_argument(flag, dest=key)
    sparks.add_argument("--conf", "-c", action="append", default=[])
    sparks.add_argument("--properties-file", type=Path)
    flags = vars(sparks.parse_known_args(words)[0])

    given = {key: value for key, _, value in (pair.partition("=") for pair in flags["conf"])}
    given |= {key: flags[key] for key in _PROPERTY_OF_FLAG.values() if flags[key] is not None}
    defaults = _read_properties(flags["properties_file"], spark_home)
    return SparkOptions(words, given, defaults | given, own.environment)


def _parser() -> argparse.ArgumentParser:
    return argparse.ArgumentParser("submit.sh", usage=argparse.SUPPRESS, add_help=False, allow_abbrev=False)


def _read_properties(named: Path | None, spark_home: Path) -> dict[str, str]:
    if named and not named.is_file():
        raise SettingsError(f"--properties-file {named}: there is no such file.")
    file = named or Path(os.environ.get("SPARK_CONF_DIR", spark_home / "conf"), "spark-defaults.conf")
    text = file.read_text("utf-8", errors="replace") if file.is_file() else ""
    return dict(re.findall(r"^[ \t]*(spark\.[^\s=:]+)[ \t=:]+(.*?)[ \t]*$", text, flags=re.MULTILINE))
