"""The two archives that go to a cluster: the package, and the environment that it runs in.

Each is named by a digest of what goes in, so it is packed once, and a job that is still running keeps
the one that it started with. They are apart because the package changes often and is a thousandth the size.
"""

import hashlib
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from scripts.checkout import ROOT, VENV, exclusive, run_step
from scripts.platform_wheel import pyproject_without_pyspark


@dataclass(frozen=True)
class Archive:
    path: Path
    pack: Callable[[Path], None]

    def make(self) -> None:
        with exclusive():
            if not self.path.exists():
                self.path.parent.mkdir(exist_ok=True)
                unfinished = self.path.with_name(f"unfinished-{self.path.name}")
                self.pack(unfinished)
                unfinished.replace(self.path)


def package_archive() -> Archive:
    """recsys_spark/ as a zip for --py-files."""
    files = {
        path.relative_to(ROOT).as_posix(): path.read_bytes()
        for path in sorted((ROOT / "recsys_spark").rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }

    def pack(target: Path) -> None:
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)

    return Archive(VENV / "shipped" / f"recsys_spark-{_digest(files)}.zip", pack)


def environment_archive() -> Archive:
    """The dependencies, at the driver's versions, packed by venv-pack. Spark supplies its own pyspark."""
    requirements = tomllib.loads(pyproject_without_pyspark())["project"]["dependencies"]
    pins = sorted({f"{package.name}=={package.version}" for package in distributions()})

    def pack(target: Path) -> None:
        print("Packing the environment for the cluster. This happens once.", file=sys.stderr)
        # .venv itself will not do: it holds pyspark, perhaps the test tools, and a link to the checkout.
        with tempfile.TemporaryDirectory() as scratch:
            constraints, folder = Path(scratch, "pins.txt"), Path(scratch, "environment")
            constraints.write_text("\n".join(pins))
            python = folder / "bin" / "python"
            purpose = "pack the environment"
            run_step(purpose, sys.executable, "-m", "venv", folder)
            # Spark 3.5 imports distutils, which only setuptools supplies from Python 3.12 on.
            install = ["install", "--quiet", "--constraint", str(constraints), "setuptools", "venv-pack"]
            run_step(purpose, python, "-m", "pip", *install, *requirements)
            run_step(purpose, python, "-m", "venv_pack", "--quiet", "--force", "-p", folder, "-o", target)

    return Archive(VENV / "shipped" / f"environment-{_digest([requirements, pins])}.tar.gz", pack)


def _digest(contents: object) -> str:
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:12]
