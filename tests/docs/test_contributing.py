"""The examples in CONTRIBUTING.md are added to a copy of the package, and used."""

import json
import re
import shutil
import sys

import pyarrow as pa
import pytest
from pyarrow import orc

from scripts.checkout import ROOT
from tests.cluster.support import succeed


@pytest.mark.slow
@pytest.mark.processes
def test_one_file_and_one_line_add_a_measure_a_recommender_and_a_format(tmp_path):
    page = (ROOT / "CONTRIBUTING.md").read_text()
    package = shutil.copytree(ROOT / "recsys_spark", tmp_path / "recsys_spark")
    for path, code in re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / path).write_text(code)
    registry = (package / "registry.py").read_text()
    for name, line in re.findall(r"In `([A-Z]+)`: `(.*)`", page):
        registry = registry.replace(f"{name} = {{\n", f"{name} = {{\n    {line}\n")
    (package / "registry.py").write_text(registry)
    rows = {"user": [1, 1, 2, 2, 3, 4], "item": list("ABABAC"), "rating": [5.0] * 6}
    orc.write_table(pa.table(rows), tmp_path / "ratings.orc")
    orc.write_table(pa.table({"item": list("ABC"), "title": ["Up", "Heat", "Jaws"]}), tmp_path / "items.orc")

    def command(words):
        main = "from recsys_spark.cli import main; main()"
        return succeed(
            "env", f"PYTHONPATH={tmp_path}", sys.executable, "-c", main, *words.split(), cwd=tmp_path
        )

    command("build --data ratings.orc --measure dice --shrinkage 0 --algorithm squared-knn")
    (similar,) = json.loads(command("similar up --by ratings --json"))
    assert (similar["title"], similar["score"]) == ("Heat", pytest.approx(2 * 2 / (3 + 2)))
    assert json.loads(command("recommend --user 3 --json"))[0]["reason"] == "because you liked Up"
