import errno
import json
import logging
import shutil
from pathlib import Path

import pytest

from recsys_spark.errors import ModelError
from recsys_spark.lookup.model import Model
from recsys_spark.settings.output import OutputSettings
from recsys_spark.store.publish import RunSource, new_run
from recsys_spark.store.runs import current_run
from tests.store.published import TableRows, items, neighbors, origin, publish

LISTS = neighbors({1: [2, 3], 2: [1], 3: [1]})
DEAD_RUN = "20200101_000000_000000_abcdef_1"


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def start(out):
    return new_run(None, OutputSettings(out=str(out)), "neighbors", RunSource(origin(), current_run(out)))


def test_a_run_is_invisible_until_it_ends(tmp_path):
    with start(tmp_path) as run:
        run.write("items", TableRows(items()))
        assert current_run(tmp_path) is None
    assert current_run(tmp_path).read("items") == items()


@pytest.mark.parametrize(
    ("failure", "seen", "message"),
    [
        (RuntimeError("lost executor"), RuntimeError, "lost executor"),
        (KeyboardInterrupt("stop"), KeyboardInterrupt, "stop"),
        (RuntimeError(OSError(errno.ENOSPC, "No space left on device")), ModelError, "disk filled up"),
    ],
)
def test_a_failed_run_leaves_the_folder_as_it_was(tmp_path, failure, seen, message):
    publish(tmp_path, {"neighbors": LISTS})
    before = files_in(tmp_path)
    with pytest.raises(seen, match=message), start(tmp_path) as run:
        run.write("items", TableRows(items("XY")))
        raise failure
    assert files_in(tmp_path) == before


def test_a_disk_that_fills_during_the_manifest_publishes_nothing(tmp_path, monkeypatch):
    publish(tmp_path, {"neighbors": LISTS})
    before = files_in(tmp_path)

    def half_write(path, text, encoding):
        path.write_bytes(text[:20].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", half_write)
    with pytest.raises(ModelError, match="disk filled up"):
        publish(tmp_path, {"neighbors": LISTS})
    assert files_in(tmp_path) == before


def test_rows_that_never_reached_the_folder_are_refused(tmp_path):
    class WrittenElsewhere:
        def write(self, uri):
            return 3

    with pytest.raises(ModelError, match="every executor"), start(tmp_path) as run:
        run.write("items", WrittenElsewhere())


def test_other_tables_stay_unless_they_depend_on_the_rebuilt_one(tmp_path, caplog):
    names = ["neighbors", "content_neighbors", "hybrid_neighbors", "recommendations"]
    needs = {
        "content_neighbors": ["items"],
        "hybrid_neighbors": ["neighbors"],
        "recommendations": ["hybrid_neighbors"],
    }
    publish(tmp_path, dict.fromkeys(names, LISTS), depends_on=needs)
    with caplog.at_level(logging.WARNING, "recsys_spark"):
        for _ in range(4):  # the kept table outlives the run that wrote it
            run = publish(tmp_path, {"neighbors": LISTS})
    assert set(run.manifest.tables) == {"items", "neighbors", "content_neighbors"}
    assert run.read("content_neighbors") == LISTS
    assert "leaves out recommendations: made from the earlier hybrid_neighbors" in caplog.text


def test_a_model_never_mixes_two_inputs(tmp_path):
    publish(tmp_path, {"hybrid_neighbors": LISTS}, origin("sample", "sample", simulated=True))
    run = publish(tmp_path, {"neighbors": LISTS})
    assert set(run.manifest.tables) == {"items", "neighbors"}
    assert run.manifest.left_out == {"hybrid_neighbors": "made from another input"}
    assert not Model(run).simulated


def test_overlapping_builds_keep_each_others_tables(tmp_path):
    with start(tmp_path) as slow:
        slow.write("items", TableRows(items()))
        slow.write("content_neighbors", TableRows(LISTS))
        for _ in range(4):
            publish(tmp_path, {"neighbors": LISTS})
    assert set(Model.open(tmp_path).neighbor_tables) == {"ratings", "content"}


def test_a_job_that_only_adds_a_table_never_replaces_another_inputs_model(tmp_path):
    with pytest.raises(ModelError, match="changed while this job ran"), start(tmp_path) as run:
        run.write("neighbors", TableRows(LISTS))
        publish(tmp_path, {}, origin("tuesday"))
    assert current_run(tmp_path).has("items")


def test_a_damaged_table_is_reported_and_not_kept(tmp_path):
    run = publish(tmp_path, {"content_neighbors": LISTS})
    next(Path(run.path("content_neighbors")).iterdir()).write_bytes(b"PAR1")
    with pytest.raises(ModelError, match="damaged"):
        Model.open(tmp_path)
    assert not publish(tmp_path, {"neighbors": LISTS}).has("content_neighbors")


def test_pruning_clears_old_runs_and_debris_but_no_file_of_the_user(tmp_path):
    first = publish(tmp_path, {})
    inside = f"runs/{first.manifest.run_id}/notes.txt"
    own = [
        tmp_path / name for name in ("ratings.csv", "runs/mine/items/a.parquet", "manifests/1.json", inside)
    ]
    for path in [*own, tmp_path / f"runs/{DEAD_RUN}/neighbors/part-0.parquet"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    kept = [publish(tmp_path, {}, keep_runs=2).manifest.run_id for _ in range(3)][1:]
    assert [path.read_text() for path in own] == ["mine"] * 4
    assert {path.name for path in (tmp_path / "runs").iterdir()} == {"mine", first.manifest.run_id, *kept}
    assert not Path(first.path("items")).exists()


def test_a_newer_format_is_refused_for_reading_and_writing(tmp_path):
    publish(tmp_path, {})
    (tmp_path / f"manifests/000002-{DEAD_RUN}.json").write_text(json.dumps({"format_version": 2}))
    for use in (Model.open, lambda out: publish(out, {})):
        with pytest.raises(ModelError, match="Upgrade recsys-spark"):
            use(tmp_path)


def test_a_manifest_cut_short_is_passed_over(tmp_path):
    publish(tmp_path, {})
    (tmp_path / f"manifests/000002-{DEAD_RUN}.json").write_text('{"format_ver')
    assert current_run(tmp_path).manifest.number == 1
    assert publish(tmp_path, {}).manifest.number == 3


def test_a_model_folder_can_be_moved(tmp_path):
    publish(tmp_path / "a", {"neighbors": LISTS})
    shutil.move(tmp_path / "a", tmp_path / "b [50%]")
    assert current_run(f"file://{tmp_path}/b [50%]").read("neighbors") == LISTS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"figures": {"n_ratings": 400}}, "ratings fell from 1,000 to 400"),
        ({"figures": {"item_id_type": "string"}}, "item ids changed from int64 to string"),
        ({"tables": {"neighbors": neighbors({1: [2, 3]})}}, "lists in neighbors fell from 3 to 1"),
    ],
)
def test_the_gate_refuses_a_collapse_unless_it_is_accepted(tmp_path, change, message):
    publish(tmp_path, {"neighbors": LISTS}, figures={"n_ratings": 1000, "item_id_type": "int64"})
    tuesday = {"tables": {"neighbors": LISTS}, "source": origin("tuesday")} | change
    with pytest.raises(ModelError, match=message):
        publish(tmp_path, **tuesday)
    assert current_run(tmp_path).manifest.number == 1
    assert publish(tmp_path, **tuesday, accept_changes=True).manifest.number == 2


def test_the_gate_lets_another_source_or_recipe_through(tmp_path):
    publish(tmp_path, {"neighbors": LISTS}, figures={"n_ratings": 1000})
    publish(tmp_path, {"neighbors": neighbors({})}, job="build")
    assert publish(tmp_path, {}, origin(data="/data/other.csv"), {"n_ratings": 1}).manifest.number == 3
