"""What changed between two runs of a model: counts, settings and lists."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.arrays import to_numpy, to_scalar
from recsys_spark.lookup.items import ItemIndex, Row, display_title
from recsys_spark.store.manifest import LISTED_ITEMS, Manifest
from recsys_spark.store.runs import StoredRun

COUNTS = {"n_ratings": "ratings", "n_users": "users", "n_items": "items", "n_blocked": "blocked items"}
MOVERS = 5  # of those that rose most, and of those that fell most


def compare(old: StoredRun, new: StoredRun, n: int) -> dict[str, Any]:
    """Ready for JSON. Lists are compared by their first n entries."""
    before, after = old.manifest, new.manifest
    settings = _side_by_side(_settings(before), _settings(after))
    in_both = [name for name in LISTED_ITEMS if old.has(name) and new.has(name)]
    items = _Items(old, new)
    return {
        "before": _heading(before),
        "after": _heading(after),
        "counts": _side_by_side(_counts(before), _counts(after)),
        "settings": {name: pair for name, pair in settings.items() if pair["before"] != pair["after"]},
        "n": n,
        "lists": {name: _list_changes(old, new, name, n, items) for name in in_both},
    }


def _heading(manifest: Manifest) -> dict[str, Any]:
    return {"run": manifest.number, "build": manifest.build, "published_at": manifest.published_at}


def _side_by_side(before: dict[str, Any], after: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: {"before": before.get(name), "after": after.get(name)} for name in before | after}


def _counts(manifest: Manifest) -> dict[str, int]:
    counts = {label: manifest.figures[name] for name, label in COUNTS.items() if name in manifest.figures}
    counts |= {f"left out: {reason}": n for reason, n in manifest.figures.get("dropped", {}).items()}
    return counts | {f"rows of {name}": table.rows for name, table in manifest.tables.items()}


def _settings(manifest: Manifest) -> dict[str, Any]:
    """Every setting, labelled with its table. Defaults and tuned values are included."""
    groups = {"input": manifest.source | {"items": (manifest.origin.get("catalog") or {}).get("data")}}
    groups["scale"] = manifest.figures.get("scale", {})
    for name, rule in manifest.exclusions.items():
        groups[f"blocked ({name})"] = {
            option: rule.get(option) for option in ("exclude", "min_mean", "item_where")
        }
    for name, table in manifest.tables.items():
        if name != "evaluation":
            groups[name] = table.about | table.about.get("settings", {})
    shown = {option for options in groups.values() for option in options}
    built = (manifest.options or {}).get("build", {})
    groups["build"] = {option: value for option, value in built.items() if option not in shown}
    return {
        f"{group}: {option.replace('_', '-')}": value
        for group, options in groups.items()
        for option, value in options.items()
        if not isinstance(value, dict)
    }


class _Items:
    """The items of both runs, numbered together."""

    def __init__(self, old: StoredRun, new: StoredRun) -> None:
        self._newest_first = [ItemIndex(run.read("items")) for run in (new, old)]
        self.ids = _distinct(*(index.ids for index in self._newest_first))

    def describe(self, code: int) -> Row:
        item_id = self.ids[code].as_py()
        index = next(index for index in self._newest_first if index.find(item_id) is not None)
        item = index.describe(index.position(item_id))
        return {"item_id": item["item_id"], "title": display_title(item)}


def _list_changes(old: StoredRun, new: StoredRun, name: str, n: int, items: _Items) -> dict[str, Any]:
    tops = [_first_entries(run, name, n) for run in (old, new)]
    owner_ids, n_items = _distinct(*(owners for owners, _ in tops)), len(items.ids)
    owners = [_codes(of_run, owner_ids) for of_run, _ in tops]
    listed = [_codes(of_run, items.ids) for _, of_run in tops]

    lengths = np.array([np.bincount(codes, minlength=len(owner_ids)) for codes in owners])
    pairs = np.sort(np.concatenate(owners) * n_items + np.concatenate(listed))
    n_shared = np.bincount(pairs[1:][pairs[1:] == pairs[:-1]] // n_items, minlength=len(owner_ids))
    in_both = lengths.all(axis=0)
    longest = lengths.max(axis=0)[in_both]
    n_replaced = longest - n_shared[in_both]

    before, after = (np.bincount(codes, minlength=n_items) for codes in listed)
    by_gain = np.argsort(before - after, kind="stable")
    rose = [code for code in by_gain[:MOVERS].tolist() if after[code] > before[code]]
    fell = [code for code in by_gain[-MOVERS:].tolist() if after[code] < before[code]]
    return {
        "lists_in_both": int(in_both.sum()),
        "lists_changed": int(np.count_nonzero(n_replaced)),
        "lists_added": int(np.count_nonzero(lengths[0] == 0)),
        "lists_removed": int(np.count_nonzero(lengths[1] == 0)),
        "share_replaced": float(n_replaced.sum() / longest.sum()) if len(longest) else None,
        "moved_most": [
            items.describe(code) | {"before": int(before[code]), "after": int(after[code])}
            for code in rose + fell
        ],
    }


def _first_entries(run: StoredRun, name: str, n: int) -> tuple[pa.Array, pa.Array]:
    """Each entry's owner, and the item that it lists."""
    schema = run.schema(name)
    columns, last = [schema.names[0], LISTED_ITEMS[name], "rank"], to_scalar(n, pa.int64())
    batches = [
        batch.filter(pc.less_equal(batch["rank"], last)) for batch in run.batches(name, 2**20, columns)
    ]
    table = pa.Table.from_batches(batches, pa.schema(map(schema.field, columns)))
    return table[0].combine_chunks(), table[1].combine_chunks()


def _distinct(first: pa.Array, second: pa.Array) -> pa.Array:
    """As text if the two runs' ids differ in type."""
    kind = first.type if first.type == second.type else pa.string()
    return pa.chunked_array([first.cast(kind), second.cast(kind)]).unique()


def _codes(ids: pa.Array, distinct: pa.Array) -> np.ndarray:
    return to_numpy(pc.index_in(ids.cast(distinct.type), value_set=distinct)).astype(np.int64)
