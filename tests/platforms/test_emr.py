"""The AWS requests, checked against botocore's service models and our own parser. No client is made."""

import json
import shlex

import pytest
from botocore.loaders import Loader
from botocore.model import ServiceModel
from botocore.validate import ParamValidator

from recsys_spark.cli.jobs import parse_job
from scripts.checkout import ROOT
from scripts.spark_options import read_options


def request(name):
    return json.loads((ROOT / "conf" / "emr" / f"{name}.json").read_text())


def step_command():
    (step,) = request("step")["Steps"]
    program, *words = step["HadoopJarStep"]["Args"]
    assert program == "spark-submit"
    at = next(i for i, word in enumerate(words) if word.endswith(".py"))
    return words[:at], words[at], words[at + 1 :]


def serverless_command():
    call = request("serverless-job")["jobDriver"]["sparkSubmit"]
    return shlex.split(call["sparkSubmitParameters"]), call["entryPoint"], call["entryPointArguments"]


@pytest.mark.parametrize(
    ("name", "service", "operation", "filled_in_by_the_sdk"),
    [
        ("step", "emr", "AddJobFlowSteps", {}),
        ("serverless-job", "emr-serverless", "StartJobRun", {"clientToken": "token"}),
        ("schedule", "scheduler", "CreateSchedule", {}),
    ],
)
def test_the_request_has_the_shape_that_the_service_takes(name, service, operation, filled_in_by_the_sdk):
    model = ServiceModel(Loader().load_service_model(service, "service-2"))
    shape = model.operation_model(operation).input_shape
    assert ParamValidator().validate(request(name) | filled_in_by_the_sdk, shape).generate_report() == ""


@pytest.mark.parametrize("role", ["driver", "executor"])
def test_the_steps_containers_fit_a_node_of_eight_gigabytes(role, tmp_path):
    properties = read_options(step_command()[0], tmp_path).given
    sizes = (properties[f"spark.{role}.{part}"] for part in ("memory", "memoryOverhead"))
    assert sum(int(size.removesuffix("g")) for size in sizes) <= 5  # YARN gets three quarters at most


def test_the_schedule_starts_the_same_run_as_the_serverless_request():
    def capitalized(value):
        if not isinstance(value, dict):
            return value
        return {key[0].upper() + key[1:]: capitalized(inner) for key, inner in value.items()}

    token = {"ClientToken": "<aws.scheduler.execution-id>"}
    assert (
        json.loads(request("schedule")["Target"]["Input"]) == capitalized(request("serverless-job")) | token
    )


@pytest.mark.parametrize("command", [step_command, serverless_command])
def test_the_command_runs_one_of_our_jobs_in_the_shipped_environment(command, tmp_path):
    words, launcher, arguments = command()
    name = launcher.rpartition("/")[2]
    assert (ROOT / "jobs" / name).is_file()
    settings = parse_job([name.removesuffix(".py").replace("_", "-"), *arguments])
    assert settings.data.startswith("s3://") and settings.out.startswith("s3://")

    properties = read_options(words, tmp_path).given
    folder = properties["spark.archives"].rpartition("#")[2]
    pythons = {value for key, value in properties.items() if key.lower().endswith("python")}
    assert pythons == {f"./{folder}/bin/python"}
    overhead_mb = 1024 * int(properties["spark.executor.memoryOverhead"].removesuffix("g"))
    assert overhead_mb > int(properties["spark.executor.cores"]) * settings.task_memory
