import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys_spark.errors import ModelError
from recsys_spark.lookup.diff import compare
from tests.store.published import items, neighbors, origin, publish

IDS = st.integers(1, 6)
LISTS = st.dictionaries(IDS, st.lists(IDS, min_size=1, unique=True))


def test_diff_shows_counts_settings_and_what_moved(tmp_path, cli):
    publish(
        tmp_path, {"neighbors": neighbors({1: [2, 3], 2: [3]})}, figures={"n_ratings": 9}, about={"top_k": 2}
    )
    with pytest.raises(ModelError, match="no earlier build"):
        cli("diff", "--model", tmp_path)
    tuesday = {"items": items("ABCD"), "neighbors": neighbors({1: [4, 2], 2: [4], 4: [1]})}
    publish(tmp_path, tuesday, origin("tuesday"), {"n_ratings": 12}, about={"top_k": 3})
    publish(tmp_path, tuesday, origin("tuesday"), {"n_ratings": 12}, about={"top_k": 3}, job="recommend-all")

    changes = json.loads(cli("diff", "--model", tmp_path, "--json"))
    assert (changes["before"]["run"], changes["after"]["run"], changes["after"]["build"]) == (1, 3, 2)
    assert changes["counts"]["ratings"] == {"before": 9, "after": 12}
    assert changes["settings"]["neighbors: top-k"] == {"before": 2, "after": 3}
    moved = [
        (item["title"], item["before"], item["after"]) for item in changes["lists"]["neighbors"]["moved_most"]
    ]
    assert moved == [("D", 0, 2), ("A", 0, 1), ("C", 2, 0)]
    assert "66.7%" in cli("diff", 1, 2, "--model", tmp_path)
    assert "No setting changed" in cli("diff", 2, "--model", tmp_path)


@given(LISTS, LISTS, st.integers(1, 4))
def test_the_changes_of_lists_are_those_of_sets(tmp_path_factory, old, new, n):
    out = tmp_path_factory.mktemp("model")
    runs = [
        publish(out, {"items": items("ABCDEF"), "neighbors": neighbors(lists)}, accept_changes=True)
        for lists in (old, new)
    ]
    pairs = [(set(old[item][:n]), set(new[item][:n])) for item in old.keys() & new.keys()]
    longest = sum(max(map(len, pair)) for pair in pairs)
    found = compare(*runs, n)["lists"]["neighbors"]
    assert found["lists_changed"] == sum(first != second for first, second in pairs)
    assert (found["lists_added"], found["lists_removed"]) == (
        len(new.keys() - old.keys()),
        len(old.keys() - new.keys()),
    )
    shared = sum(len(first & second) for first, second in pairs)
    assert found["share_replaced"] == (pytest.approx(1 - shared / longest) if pairs else None)
