"""Build a wheel that does not require pyspark:  python3 scripts/platform_wheel.py [FOLDER]

Databricks and EMR bring their own Spark, and a second copy from pip breaks it. In all else this is the
ordinary wheel. It goes to dist/platform unless a folder is named.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def pyproject_without_pyspark() -> str:
    return re.sub(r'^ *"pyspark\b.*\n', "", (ROOT / "pyproject.toml").read_text("utf-8"), flags=re.MULTILINE)


def build_wheel(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch)
        shutil.copytree(
            ROOT / "recsys_spark", project / "recsys_spark", ignore=shutil.ignore_patterns("__pycache__")
        )
        shutil.copy(ROOT / "README.md", project)
        (project / "pyproject.toml").write_text(pyproject_without_pyspark(), "utf-8")
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, project], check=True
        )


if __name__ == "__main__":
    build_wheel(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "dist" / "platform")
