"""Damage to a stored table or to a cache gives an error or the right answer, and never another answer."""

import random
from pathlib import Path

import numpy as np
import pytest

from recsys_spark import Model
from recsys_spark.engine.tables import DriverTable
from recsys_spark.errors import ModelError
from recsys_spark.settings.output import OutputSettings
from recsys_spark.store.mapped import mapped
from recsys_spark.store.publish import RunSource, new_run
from tests.store.published import items, neighbors, origin


@pytest.fixture
def run(tmp_path):
    tables = {
        "items": items("ABCDEFGH", genres=[["Drama", "War"], []] * 4),
        "neighbors": neighbors({item: [1 + item % 8, 1 + (item + 2) % 8] for item in range(1, 9)}),
    }
    with new_run(None, OutputSettings(out=str(tmp_path / "model")), "neighbors", RunSource(origin())) as new:
        for name, table in tables.items():
            new.write(name, DriverTable(None, table))
    return new.published


ANSWERS = {
    "look-ups": lambda model: [model.similar_rows(item) for item in range(1, 9)],
    "batches": lambda model: [batch.to_pylist() for batch in model.run.batches("neighbors", 100)],
    "whole": lambda model: model.run.read("neighbors").to_pylist(),
}


@pytest.mark.parametrize("table", ["items", "neighbors"])
@pytest.mark.parametrize("n_flips", [200, pytest.param(None, marks=pytest.mark.slow)])
def test_no_flipped_bit_changes_an_answer(run, table, n_flips):
    file = Path(run.path(table), "part-00000.parquet")
    whole, noticed = file.read_bytes(), 0
    expected = {name: ask(Model.open(run.folder.uri)) for name, ask in ANSWERS.items()}
    bits = range(8 * len(whole))
    for bit in random.Random(0).sample(bits, n_flips or len(bits)):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        file.write_bytes(damaged)
        for name, ask in ANSWERS.items():
            try:
                assert ask(Model.open(run.folder.uri)) == expected[name], f"bit {bit}"
            except ModelError as error:
                noticed += "damaged" in str(error)
    assert noticed


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-1] + b"\x01"])
def test_damaged_arrays_in_the_cache_are_made_again(run, tmp_path, monkeypatch, damage):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    mapped(run, "test", ["items"], lambda: {"numbers": np.arange(9)})
    (file,) = (tmp_path / "cache").rglob("numbers.npy")
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    assert mapped(run, "test", ["items"], lambda: {"numbers": np.arange(9)})["numbers"].tolist() == list(
        range(9)
    )
    assert file.read_bytes() == whole
