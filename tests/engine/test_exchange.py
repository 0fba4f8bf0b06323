"""What stages may rely on, on both exchanges."""

from collections import Counter

import numpy as np
import pytest

from recsys_spark.engine import shuffle_exchange
from recsys_spark.engine.exchange import FAN_IN, PROGRESS, SUMMARY
from recsys_spark.engine.partitioning import partition_keys
from recsys_spark.engine.shuffle_exchange import ShuffleExchange
from recsys_spark.errors import DataError
from recsys_spark.settings.runtime import RuntimeSettings


def labelled(exchange, n_tasks=3):
    """Each task yields the keys 2, 0, 2, with its index and the block's position."""
    return exchange.scan("", n_tasks, lambda i, _: [(key, (i, at)) for at, key in enumerate([2, 0, 2])])


def received(exchange, source):
    return dict(exchange.run("", source, lambda i, blocks: [(0, (i, list(blocks)))]).collect())


def test_a_task_gets_its_keys_in_order_and_one_with_nothing_is_not_called(exchange):
    zeros, twos = [(0, (i, 1)) for i in range(3)], [(2, (i, at)) for i in range(3) for at in (0, 2)]
    source = labelled(exchange).shuffled([[2, 0], [1], [2], [7]])
    assert received(exchange, source) == {0: zeros + twos, 2: twos}


def test_a_kept_output_is_read_again_by_writer(exchange):
    kept = labelled(exchange).keep()
    for _ in range(2):
        found = {i: sorted(blocks) for i, blocks in received(exchange, kept.by_writer()).items()}
        assert found == {i: [(0, (i, 1)), (2, (i, 0)), (2, (i, 2))] for i in range(3)}


def test_a_union_moves_the_other_outputs_keys(exchange):
    both = exchange.put([(0, "a")]).union(exchange.put([(0, "b"), (1, "c")]), 5)
    assert received(exchange, both.shuffled([[0, 6]])) == {0: [(0, "a"), (6, "c")]}
    assert list(exchange.put([]).collect()) == []


def test_summaries_pass_through_shuffles_and_the_driver_gets_few(exchange, monkeypatch):
    def task(index, _):
        return [(PROGRESS, 0.5), (index, None), (SUMMARY, Counter([index])), (-2, 1)]

    source = exchange.scan("", 30, task).shuffled([[key] for key in range(20)])
    output = exchange.run("", source, lambda *_: [(-2, 100)])
    collect, collected = type(output).collect_summaries, []
    monkeypatch.setattr(
        type(output), "collect_summaries", lambda o: collected.extend(collect(o)) or collected
    )
    assert exchange.summaries(output) == {SUMMARY: Counter(range(30)), -2: 30 + 20 * 100}
    assert len(collected) <= 2 * FAN_IN


def test_large_blocks_arrive_whole_also_in_several_jobs(exchange, monkeypatch):
    monkeypatch.setattr(shuffle_exchange, "BYTES_PER_COLLECT", 2**22)
    monkeypatch.setattr(shuffle_exchange, "BYTES_PER_PUT", 2**22)
    arrays = [np.random.default_rng(seed).random(700_000) for seed in range(2)]
    doubled = exchange.run(
        "",
        exchange.put(enumerate(arrays)).shuffled([[0], [1]]),
        lambda _, blocks: ((0, 2 * a) for _, a in blocks),
    )
    np.testing.assert_array_equal(list(doubled.collect(n_bytes=12 * 2**20)), 2 * np.array(arrays))


def test_a_tasks_error_reaches_the_driver_as_it_was_raised(exchange):
    def task(*_):
        raise DataError("The row is wrong. Fix it.")

    with pytest.raises(DataError, match=r"^The row is wrong\. Fix it\.$"):
        exchange.summaries(exchange.scan("", 1, task))


def test_a_computed_output_outlives_its_input(exchange, tmp_path):
    (tmp_path / "input").write_text("first")
    source = exchange.scan("", 1, lambda *_: [(0, (tmp_path / "input").read_text())]).keep()
    output = exchange.run("", source.by_writer(), lambda _, blocks: blocks).compute()
    source.release()
    (tmp_path / "input").write_text("second")
    assert list(output.collect()) == ["first"]


def test_scratch_files_replace_the_cache_and_are_emptied(spark, tmp_path):
    exchange = ShuffleExchange(spark, RuntimeSettings(scratch=str(tmp_path / "in [2024]")))
    kept = exchange.scan("", 3, lambda i, _: [(i, np.random.default_rng(i).bytes(9000))]).keep()
    assert received(exchange, kept.by_writer()) == {
        i: [(i, np.random.default_rng(i).bytes(9000))] for i in range(3)
    }
    exchange.close()
    assert 0 < max(file.stat().st_size for file in tmp_path.rglob("*.parquet")) < 1000


def test_a_chain_of_stages_runs_nothing_until_it_is_collected(spark):
    exchange, tracker = ShuffleExchange(spark, RuntimeSettings()), spark.sparkContext.statusTracker()
    spark.sparkContext.setJobGroup("chain", "")
    output = labelled(exchange)
    for _ in range(2):
        output = exchange.run("", output.shuffled([[0], [2]]), lambda _, blocks: blocks)
    assert tracker.getJobIdsForGroup("chain") == []
    assert len(list(output.collect())) == 9
    assert len(tracker.getJobIdsForGroup("chain")) <= 3
    spark.sparkContext.setJobGroup(None, None)


@pytest.mark.parametrize("n", [1, 2, 7, 64, 1000])
def test_each_partition_key_is_hashed_to_its_partition(spark, n):
    keys = ", ".join(map(str, partition_keys(n)))
    assert spark.sql(f"SELECT transform(array({keys}), k -> pmod(hash(k), {n}))").first()[0] == list(range(n))
