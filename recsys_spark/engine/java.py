"""Check for a Java that Spark can use, for a clearer error than Spark's."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from recsys_spark.errors import PlatformError

HOW_TO_INSTALL = (
    "Install Java 17: `sudo apt install openjdk-17-jre-headless` on Debian or Ubuntu, "
    "`brew install --cask temurin@17` on macOS. If it is installed already, set JAVA_HOME to its folder."
)


@dataclass(frozen=True)
class Java:
    program: Path
    major: int
    build: str


@cache
def _version_text(program: Path) -> str:
    answer = subprocess.run([program, "-version"], capture_output=True, text=True, check=False)
    return answer.stderr + answer.stdout


def require_java() -> Java:
    """The Java that spark-submit will start."""
    home = os.environ.get("JAVA_HOME")
    program = shutil.which("java", path=str(Path(home) / "bin") if home else None)
    major = _major_version(Path(program)) if program else None
    if program is None or major is None:
        where = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise PlatformError(f"Spark needs Java, and there is none {where}. {HOW_TO_INSTALL}")
    spark = _spark_version()
    oldest, newest = (8, 17) if spark < (4, 0) else (17, 21) if spark < (4, 2) else (17, 25)
    if not oldest <= major <= newest:
        raise PlatformError(
            f"Spark {spark[0]}.{spark[1]} needs Java {oldest} to {newest}, but {program} is Java {major}. "
            f"{HOW_TO_INSTALL}"
        )
    return Java(Path(program).resolve(), major, _version_text(Path(program)))


def _major_version(program: Path) -> int | None:
    found = re.search(r'version "(?:1\.)?(\d+)', _version_text(program))
    return int(found[1]) if found else None


def _spark_version() -> tuple[int, ...]:
    try:
        text = version("pyspark")
    except PackageNotFoundError:  # a Spark that pip did not install
        from pyspark import __version__ as text
    return tuple(map(int, text.split(".")[:2]))
