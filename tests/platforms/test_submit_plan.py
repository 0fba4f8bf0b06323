"""The spark-submit commands that submit.sh makes."""

import shlex
import sys
import zipfile
from pathlib import Path

import pytest

from recsys_spark.cli.jobs import parse_job
from recsys_spark.engine.local import driver_memory
from recsys_spark.errors import SettingsError
from scripts import submit
from scripts.shipping import package_archive
from scripts.spark_options import read_options

JOB = "build --data hdfs:///ratings --out hdfs:///model"
SHIPPED = "./environment/bin/python"


@pytest.fixture(autouse=True)
def spark_home(tmp_path, monkeypatch):
    home = tmp_path / "spark"
    for file in ("bin/spark-submit", "conf/spark-defaults.conf"):
        (home / file).parent.mkdir(parents=True)
        (home / file).touch()
    monkeypatch.setenv("SPARK_HOME", str(home))
    for name in ("SPARK_CONF_DIR", "SPARK_REMOTE", "MASTER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return home


@pytest.fixture
def dry_run(capsys):
    def words_of(line):
        submit.main(["--dry-run", *shlex.split(line)])
        return shlex.split(capsys.readouterr().out)

    return words_of


@pytest.fixture
def submitted(dry_run, spark_home):
    """What Spark would be told: its properties, and the job's own arguments."""

    def parts_of(line):
        variable, program, *words = dry_run(line)
        assert (variable, program) == (f"SPARK_HOME={spark_home}", f"{spark_home}/bin/spark-submit")
        at = next(i for i, word in enumerate(words) if Path(word).parent.name == "jobs")
        assert Path(words[at]).is_file()
        return read_options(words[:at], spark_home).properties, words[at + 1 :]

    return parts_of


def test_with_no_spark_options_the_job_runs_directly(dry_run):
    assert dry_run("build --top-k 5") == [
        str(Path(sys.executable).with_name("recsys-spark")),
        "build",
        "--top-k",
        "5",
    ]


def test_a_connect_server_needs_no_spark_submit(dry_run):
    variable, program, *job = dry_run(f"--remote sc://127.0.0.1:15002 -- {JOB}")
    assert (variable, Path(program).name, job) == (
        "SPARK_REMOTE=sc://127.0.0.1:15002",
        "recsys-spark",
        JOB.split(),
    )


def test_a_local_master_gets_a_sized_heap_and_ships_nothing(submitted):
    properties, arguments = submitted("--master local[7] -- recommend-all --out 'my model'")
    assert arguments == ["--out", "my model"]
    assert properties["spark.master"] == "local[7]"
    assert properties["spark.driver.memory"] == driver_memory()
    assert properties["spark.pyspark.python"] == sys.executable
    assert not {"spark.archives", "spark.submit.pyFiles"} & set(properties)


@pytest.mark.parametrize("option", ["--driver-memory 3g", "--driver-memory=3g", "-c spark.driver.memory=3g"])
def test_the_users_heap_wins(submitted, option):
    assert submitted(f"{option} -- build")[0]["spark.driver.memory"] == "3g"


@pytest.mark.parametrize("master", ["spark://127.0.0.1:7077", "yarn", "k8s://https://127.0.0.1:6443"])
def test_client_mode_ships_to_the_executors_and_keeps_the_driver_here(submitted, master):
    properties, arguments = submitted(f"--master {master} -- {JOB}")
    assert arguments == JOB.split()[1:]
    assert properties["spark.submit.pyFiles"] == package_archive().path.as_uri()
    assert properties["spark.archives"].endswith(".tar.gz#environment")
    assert properties["spark.pyspark.python"] == SHIPPED
    assert properties["spark.pyspark.driver.python"] == sys.executable


def test_cluster_mode_ships_the_config_and_the_exclusions_that_it_names(submitted, tmp_path):
    folder = tmp_path / "my files"
    folder.mkdir()
    (folder / "blocked.txt").write_text("1\n")
    (folder / "nightly.toml").write_text(f'top_k = 7\nexclude = "{folder}/blocked.txt"\n')
    properties, arguments = submitted(
        f"--master yarn --deploy-mode cluster -- {JOB} '--config=my files/nightly.toml'"
    )
    assert properties["spark.files"].split(",") == [
        (folder / name).as_uri() for name in ("nightly.toml", "blocked.txt")
    ]
    assert (
        properties["spark.pyspark.driver.python"]
        == properties["spark.yarn.appMasterEnv.PYSPARK_PYTHON"]
        == SHIPPED
    )
    assert arguments == [*JOB.split()[1:], "--config", "nightly.toml", "--exclude", "blocked.txt"]


def test_cluster_mode_leaves_exclusions_on_shared_storage_where_they_are(submitted):
    properties, arguments = submitted(
        f"--master yarn --deploy-mode cluster -- {JOB} --exclude s3://shop/blocked.txt"
    )
    assert "spark.files" not in properties
    assert parse_job(["build", *arguments]).exclude == "s3://shop/blocked.txt"


def test_a_named_environment_is_shipped_beside_the_users_other_files(submitted):
    options = (
        "--master yarn --environment s3://code/env.tar.gz --archives a.zip#a --conf spark.submit.pyFiles=b.py"
    )
    properties, _ = submitted(f"{options} -- {JOB}")
    assert properties["spark.archives"] == "a.zip#a,s3://code/env.tar.gz#environment"
    assert properties["spark.submit.pyFiles"] == f"b.py,{package_archive().path.as_uri()}"


def test_nodes_with_their_own_python_get_the_package_alone(submitted):
    properties, _ = submitted(f"--master yarn --conf spark.pyspark.python=/opt/env/bin/python -- {JOB}")
    assert "spark.archives" not in properties and "spark.submit.pyFiles" in properties
    assert properties["spark.pyspark.python"] == "/opt/env/bin/python"


def test_the_clusters_defaults_choose_the_master_and_size_the_overhead(submitted, spark_home):
    defaults = """
        # spark.master local
        spark.master    yarn
        spark.executor.cores = 4
        spark.yarn.dist.archives /x.zip
    """
    (spark_home / "conf" / "spark-defaults.conf").write_text(defaults)
    properties, _ = submitted(f"--num-executors 2 -- {JOB} --task-memory 500")
    assert properties["spark.executor.memoryOverhead"] == "2512m"
    assert properties["spark.archives"].startswith("/x.zip,file:")
    properties, _ = submitted(f"--conf spark.executor.memoryOverhead=9g -- {JOB}")
    assert properties["spark.executor.memoryOverhead"] == "9g"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--master yarn build", "Put `--` and then a job"),
        ("--master yarn --", "Put `--` and then a job"),
        ("--master yarn -- similar alien", "other commands do not use Spark"),
        (
            f"--master spark://127.0.0.1:7077 --deploy-mode cluster -- {JOB}",
            "no cluster deploy mode for Python",
        ),
        (f"--deploy-mode cluster -- {JOB}", "no cluster deploy mode for Python"),
        (f"--master yarn --environment lost.tar.gz -- {JOB}", "lost.tar.gz: there is no such file"),
        (f"--properties-file lost.conf -- {JOB}", "lost.conf: there is no such file"),
        (f"--remote sc://127.0.0.1 --driver-memory 2g -- {JOB}", "give --remote URL alone"),
        (f"--master yarn -- {JOB} --top-k 0", "--top-k"),
    ],
)
def test_mistakes_are_caught_before_anything_is_submitted(dry_run, line, message):
    with pytest.raises(SettingsError, match=message):
        dry_run(line)


def test_the_package_archive_holds_code_and_data_files(tmp_path):
    package_archive().pack(tmp_path / "package.zip")
    names = zipfile.ZipFile(tmp_path / "package.zip").namelist()
    assert {"recsys_spark/__init__.py", "recsys_spark/datasets/sample_films.csv"} <= set(names)
    assert not any(name.endswith(".pyc") for name in names)
