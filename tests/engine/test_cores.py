from types import SimpleNamespace

import loky
import pytest

from recsys_spark.engine import local
from recsys_spark.engine.cores import task_slots

DYNAMIC = {"dynamicAllocation.enabled": "true", "executor.cores": "4"}


@pytest.mark.parametrize(
    ("master", "registered", "conf", "slots"),
    [
        ("local[*, 4]", 8, DYNAMIC, 8),
        ("spark://head", 2, {}, 2),
        ("spark://head", 48, {"task.cpus": "2"}, 24),
        ("spark://head", 6, {"executor.instances": "50"}, 6),
        ("spark://head", 2, {"default.parallelism": "64"}, 64),
        ("spark://head", 2, DYNAMIC | {"dynamicAllocation.maxExecutors": "8", "cores.max": "12"}, 12),
        ("yarn", 2, {"executor.instances": "8", "executor.cores": "4"}, 32),
        ("yarn", 4, DYNAMIC | {"dynamicAllocation.maxExecutors": "8"}, 32),
        ("yarn", 4, DYNAMIC, 16),
        ("yarn", 200, DYNAMIC | {"dynamicAllocation.maxExecutors": str(2**31 - 1)}, 200),
    ],
)
def test_work_is_sized_for_the_cores_that_the_cluster_has_or_can_get(master, registered, conf, slots):
    context = SimpleNamespace(master=master, defaultParallelism=registered, startTime=0)
    spark = SimpleNamespace(sparkContext=context, conf={f"spark.{key}": value for key, value in conf.items()})
    assert task_slots(spark) == slots


def test_local_mode_keeps_to_a_containers_limits(tmp_path, monkeypatch):
    (tmp_path / "limit").write_text(f"{6 * 2**30}\n")
    monkeypatch.setattr(local, "CONTAINER_MEMORY_LIMITS", [tmp_path / "absent", tmp_path / "limit"])
    monkeypatch.setattr(local.psutil, "virtual_memory", lambda: SimpleNamespace(total=2**40))
    for quota, master in ((1, "local[1]"), (64, "local[3]")):
        monkeypatch.setattr(loky, "cpu_count", lambda quota=quota: quota)
        options = local.local_options(1024)
        assert (options["spark.master"], options["spark.driver.memory"]) == (master, "2g")
