import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from recsys_spark.lookup.model import Model
from recsys_spark.serving import live as live_module
from recsys_spark.serving.live import LiveModel


@pytest.fixture
def folder(shop, tmp_path):
    return shutil.copytree(shop, tmp_path / "model")


@pytest.fixture
def publish(folder, cli):
    return lambda: cli("neighbors", "--measure", "lift", "--out", folder)


def test_publishing_and_rolling_back_under_load_loses_and_mixes_nothing(folder, publish, served, cli):
    finished = threading.Event()
    answers, expected = [], {}

    def hammer(address):
        with httpx.Client(base_url=address, trust_env=False) as client:
            while not finished.wait(0.005):
                response = client.get("/api/items/007/similar").raise_for_status()
                answers.append((int(response.headers["X-Model-Run"]), response.json()))

    def await_current_run():
        model = Model.open(folder)
        number = model.run.manifest.number
        expected[number] = model.similar_rows("007")
        deadline = time.monotonic() + 60
        while not (answers and answers[-1][0] == number):
            assert time.monotonic() < deadline, f"run {number} was not taken up"
            time.sleep(0.02)

    with served(folder) as address, ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(hammer, address) for _ in range(4)]
        try:
            await_current_run()
            publish()
            await_current_run()
            cli("rollback", "--model", folder, "--to", 1)
            await_current_run()
        finally:
            finished.set()
        for client in clients:
            client.result()

    assert expected[1] == expected[3] != expected[2]
    assert all(answer == expected[number] for number, answer in answers)


def test_a_broken_run_leaves_the_old_one_serving_until_it_is_mended(folder, publish, caplog, monkeypatch):
    live = LiveModel(folder)
    before = live.current.similar_rows("007")
    publish()
    run = Model.open(folder).run
    part = next((folder / run.manifest.table_folder("neighbors")).glob("*.parquet"))
    whole = part.read_bytes()
    part.write_bytes(bytes(len(whole)))  # of the right size, so that only reading it shows the damage

    live.refresh()
    live.refresh()
    assert live.stale
    assert live.current.similar_rows("007") == before
    assert caplog.text.count("Still serving run 1") == 1

    part.write_bytes(whole)
    later = time.monotonic() + live_module.RETRY_SECONDS
    monkeypatch.setattr(live_module.time, "monotonic", lambda: later)
    live.refresh()
    assert not live.stale
    assert live.current.run.manifest.number == 2


def test_a_history_that_cannot_be_read_is_no_fault_of_the_request(folder, served):
    with served(folder) as address:
        for part in folder.glob("runs/*/histories/*.parquet"):
            part.write_bytes(bytes(part.stat().st_size))
        response = httpx.get(f"{address}/api/users/eu/buyer 3/recommendations", trust_env=False)
    assert response.status_code == 503
    assert str(folder) not in response.text


def test_a_loaded_run_outlives_its_folder(folder):
    def ask(model):
        return (
            model.similar_rows("007"),
            model.recommend_rows("eu/buyer 3"),
            model.search("mug"),
            model.top_rows(),
        )

    before = ask(Model.open(folder))
    live = LiveModel(folder)
    shutil.rmtree(folder)
    live.refresh()
    assert live.stale
    assert ask(live.current) == before
