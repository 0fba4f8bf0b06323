"""After any sequence of jobs, input changes, overlaps, kills and rollbacks, the model is right."""

import random
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import pytest

from recsys_spark.engine import owners
from recsys_spark.errors import ModelError
from recsys_spark.store import prune, publish
from recsys_spark.store.folders import Folder
from recsys_spark.store.runs import published_runs
from tests.cluster.servers import kill_family
from tests.pipelines.shop import ITEMS

NO_SUCH_PROCESS = 2**22 + 1  # above Linux's limit
EXPECTED_REFUSALS = "no earlier build|input has changed since build"


class Killed(BaseException):
    pass


class Operator:
    """Takes random steps, and knows by itself what each published run must block."""

    def __init__(self, shop, cli, seed):
        self.shop, self.cli, self.chance = shop, cli, random.Random(seed)
        self.to_block = iter(ITEMS[:8])
        self.files = {"never.txt": [], "later.txt": []}  # they only grow
        self.blocked = {0: set()}  # by run number
        self.had_lists = {0: False}

    def exclusion(self, name):
        self.files[name] += [item] if (item := next(self.to_block, None)) else []
        return ["--exclude", self.shop.ids_file(name, *self.files[name])]

    def any_job(self):
        data = ["--data", self.shop.data]
        return self.chance.choice([
            lambda: ["build"],
            lambda: ["build"],
            lambda: ["build", *data, *self.exclusion("never.txt")],
            lambda: ["recommend-all"],
            lambda: ["recommend-all", *data],
            lambda: ["recommend-all", "--algorithm", "item-knn", "-n", 3],
            lambda: ["recommend-all", *self.exclusion("later.txt")],
            lambda: ["neighbors", "--measure", "jaccard"],
            lambda: ["neighbors", "--of", "users"],
            lambda: ["content", *self.exclusion("later.txt")],
            lambda: ["evaluate", "--algorithms", "popular"],
        ])()  # fmt: skip

    def run(self, arguments):
        print("step:", *arguments, file=sys.__stdout__)
        excluded = set(Path(arguments[-1]).read_text().split()) if "--exclude" in arguments else set()
        try:
            if arguments == ["rollback"]:
                self.cli("rollback", "--model", self.shop.out)
            else:
                self.shop.job(*arguments)
        except ModelError as error:
            assert any(text in str(error) for text in EXPECTED_REFUSALS.split("|"))
        finally:
            self.note_what_was_published(excluded)

    def note_what_was_published(self, excluded):
        new, last = self.shop.model.manifest, max(self.blocked)
        if new.number > last:
            source = new.restores or last
            self.blocked[new.number] = self.blocked[source] | excluded
            self.had_lists[new.number] = self.had_lists[source] or new.job == "recommend-all"
            assert new.job != "build" or ("recommendations" in new.tables) == self.had_lists[new.number]

    def job(self):
        self.run(self.any_job())

    def change_the_input(self):
        self.chance.choice([self.shop.next_day, self.shop.next_day, self.shop.data.touch])()

    def roll_back(self):
        self.run(["rollback"])

    def overlap(self):
        """Other steps happen after a job has read the model, and before it publishes."""
        prepare = publish.NewRun._prepare
        with pytest.MonkeyPatch.context() as patch:

            def interleave(run, spark):
                patch.undo()
                self.change_the_input()
                self.chance.choice([self.job, self.job, self.roll_back])()
                self.check()
                prepare(run, spark)

            patch.setattr(publish.NewRun, "_prepare", interleave)
            self.job()

    def kill(self):
        """From a random step on, a job's changes to the folder no longer happen, clean-up included."""
        steps, last = count(), self.chance.randrange(14)

        def until_killed(method):
            def call(*arguments):
                if next(steps) >= last:
                    raise Killed
                return method(*arguments)

            return call

        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            for name in ("put", "delete", "delete_if_empty", "count_rows"):
                patch.setattr(Folder, name, until_killed(getattr(Folder, name)))
            run_id = owners.new_owner_id().rpartition("_")[0] + f"_{NO_SUCH_PROCESS}"
            patch.setattr(publish, "new_owner_id", lambda: run_id)
            self.job()

    def kill_a_process(self):
        name = self.chance.choice(["build", "recommend-all"])
        before = set(self.shop.out.glob("runs/*"))
        command = [Path(sys.executable).with_name("recsys-spark"), name, "--out", self.shop.out]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and not set(self.shop.out.glob("runs/*")) - before:
                time.sleep(0.01)
            time.sleep(self.chance.uniform(0, 1.5))
            kill_family(process)
        self.note_what_was_published(set())

    def check(self):
        self.shop.day_of_model()
        assert not self.shop.listed() & self.blocked[self.shop.model.manifest.number]


def play(shop, cli, seed, n_rounds, real_kills):
    operator = Operator(shop, cli, seed)
    operator.run(["build", "--data", shop.data, *operator.exclusion("never.txt")])
    steps = [operator.job, operator.change_the_input, operator.roll_back, operator.overlap, operator.kill]
    steps += [operator.kill_a_process] if real_kills else []
    for step in operator.chance.sample(steps * n_rounds, len(steps) * n_rounds):
        step()
        operator.check()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prune, "is_abandoned", lambda _: True)  # as if each job had been a process of its own
        operator.run(["build"])
    assert shop.day_of_model() == len(shop.days) - 1
    runs = list(published_runs(shop.model.folder))
    assert not any(run.damaged() for run in runs)
    assert set(shop.out.glob("runs/*/*")) == {Path(run.path(t)) for run in runs for t in run.manifest.tables}


@pytest.mark.slow
@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.processes), *range(2, 12)])
def test_any_sequence(shop, cli, seed):
    play(shop, cli, seed, n_rounds=5, real_kills=False)


@pytest.mark.slow
@pytest.mark.processes
def test_any_sequence_with_killed_processes(shop, cli):
    play(shop, cli, seed=1, n_rounds=3, real_kills=True)
