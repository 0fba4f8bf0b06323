"""The bundle, checked offline against Databricks' own job model and our own parser."""

import re
import tomllib

import pytest
import yaml
from databricks.bundles.jobs import Job

from recsys_spark.cli.jobs import parse_job
from scripts.checkout import ROOT
from scripts.platform_wheel import pyproject_without_pyspark

FOLDER = ROOT / "conf" / "databricks"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DEPLOYED_WITH = {
    "data": "table:main.shop.ratings",
    "out": "/Volumes/main/shop/recsys/model",
    "table_prefix": "main.shop.recsys",
}
targets = pytest.mark.parametrize("target", ["serverless", "classic"])


def bundle():
    text = (FOLDER / "databricks.yml").read_text()
    variables = yaml.safe_load(text)["variables"]
    values = {name: DEPLOYED_WITH.get(name) or variable["default"] for name, variable in variables.items()}
    while "${var." in text:
        text = re.sub(r"\$\{var\.(\w+)}", lambda found: values[found[1]], text)
    return yaml.safe_load(text)


def deployed_job(target):
    shared, own = (part["resources"]["jobs"]["nightly"] for part in (bundle(), bundle()["targets"][target]))
    compute = {task["task_key"]: task for task in own["tasks"]}
    tasks = [task | compute[task["task_key"]] for task in shared["tasks"]]
    return Job.from_dict(shared | own | {"tasks": tasks})


@targets
def test_each_task_calls_our_entry_point_with_options_that_we_accept(target):
    calls = [task.python_wheel_task for task in deployed_job(target).tasks]
    assert [call.parameters[0] for call in calls] == ["build", "recommend-all"]
    for call in calls:
        assert call.package_name == PROJECT["name"].replace("-", "_")
        assert call.entry_point in PROJECT["scripts"]
    build, recommend_all = (parse_job(call.parameters) for call in calls)
    assert {name: getattr(build, name) for name in DEPLOYED_WITH} == DEPLOYED_WITH
    assert build.scratch.startswith("/Volumes/")
    assert recommend_all.model_dump(exclude_unset=True) == {"out": build.out}


@targets
def test_the_job_is_scheduled_nightly(target):
    schedule = deployed_job(target).schedule
    assert schedule.quartz_cron_expression.split()[3:] == ["*", "*", "?"]
    assert schedule.pause_status.value == "UNPAUSED"


def test_serverless_tasks_get_the_wheel_from_their_environment():
    job = deployed_job("serverless")
    (environment,) = job.environments
    assert environment.spec.dependencies == [bundle()["artifacts"]["wheel"]["files"][0]["source"]]
    for task in job.tasks:
        assert task.environment_key == environment.environment_key
        assert not task.libraries and not task.job_cluster_key


def test_classic_tasks_get_the_wheel_as_a_library():
    job = deployed_job("classic")
    (cluster,) = job.job_clusters
    for task in job.tasks:
        assert task.job_cluster_key == cluster.job_cluster_key
        assert [library.whl for library in task.libraries] == [
            bundle()["artifacts"]["wheel"]["files"][0]["source"]
        ]


def test_the_bundles_wheel_differs_from_the_ordinary_one_by_pyspark_alone():
    _, script, _ = bundle()["artifacts"]["wheel"]["build"].split()
    assert (FOLDER / script).resolve() == ROOT / "scripts" / "platform_wheel.py"
    project = tomllib.loads(pyproject_without_pyspark())["project"]
    (left_out,) = set(PROJECT["dependencies"]) - set(project["dependencies"])
    assert left_out.startswith("pyspark")
    assert project | {"dependencies": PROJECT["dependencies"]} == PROJECT
