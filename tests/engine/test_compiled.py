"""Kernels compile once for an executor, wherever the package was imported from."""

import os
import shutil
import subprocess
import sys

import pytest

from scripts.checkout import ROOT

WORKER = """
import sys
import numpy as np
from recsys_spark.engine import versions
if "newer" in sys.argv:
    versions.TESTED_UP_TO["numba"] = (0, 1)
from recsys_spark.similarity.kernels import csr
assert ".zip" in csr.__file__
counts = np.zeros(2, np.int64)
csr._count_columns(np.array([1, 1], np.uint32), counts)
assert counts.tolist() == [0, 2]
print(len(csr._count_columns.stats.cache_misses))
"""


@pytest.fixture
def start_worker(tmp_path):
    """Each has the package in a zip at a path of its own, and no home folder."""

    def start(name, *arguments, local_dirs=tmp_path / "local"):
        archive = shutil.make_archive(tmp_path / name, "zip", ROOT, "recsys_spark")
        variables = {"PYTHONPATH": archive, "NUMBA_CACHE_DIR": f"{os.devnull}/numba", "HOME": os.devnull}
        variables["SPARK_LOCAL_DIRS"] = str(local_dirs)
        command = [sys.executable, "-c", WORKER, *arguments]
        return subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE)

    return start


def compilations(worker):
    return int(worker.communicate()[0])


def test_workers_that_start_together_or_later_share_one_compilation(start_worker):
    assert sorted(map(compilations, [start_worker("a"), start_worker("b")])) == [0, 1]
    assert compilations(start_worker("c")) == 0


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc", "*.checksum", "kernels.csr.py"])
def test_a_damaged_cache_is_made_again(start_worker, tmp_path, damaged):
    assert compilations(start_worker("a")) == 1
    (file,) = (tmp_path / "local").rglob(damaged)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert [compilations(start_worker(name)) for name in "bc"] == [int(damaged != "kernels.csr.py"), 0]


def test_with_nothing_writable_a_worker_compiles(start_worker):
    assert compilations(start_worker("a", local_dirs=os.devnull)) == 1


def test_a_newer_numba_is_used_the_plain_way(start_worker):
    assert [compilations(start_worker(name, "newer")) for name in "ab"] == [1, 0]
