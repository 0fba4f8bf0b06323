"""How runs make up builds. A build is one input with its options, and what later jobs added to it."""

from collections import defaultdict
from collections.abc import Sequence

from recsys_spark.store.manifest import HISTORIES, Manifest


def begins_a_build(new: Manifest, previous: Manifest) -> bool:
    if not keeps_the_input(new, previous):
        return True
    # In a model of neighbor tables alone, making one of them again is the only kind of rebuild.
    is_rebuild = new.job in ("neighbors", "content") and new.tables.keys() <= previous.tables.keys()
    return is_rebuild and HISTORIES not in previous.tables


def conflicts(new: Manifest, base: Manifest | None, previous: Manifest) -> bool:
    """Whether a job that read `base` must run again, because `previous` has been published since."""
    if base and base.file_name == previous.file_name:
        return False
    if keeps_the_input(new, previous):
        read = {name for table in new.tables.values() for name in table.depends_on} - new.tables.keys()
        changed = any(previous.tables.get(name) != (base and base.tables.get(name)) for name in read)
        return changed or previous.exclusions != new.exclusions
    if base and keeps_the_input(new, base):
        return True  # it would undo the newer build
    # Publishing would forget a choice that was made meanwhile.
    return all(
        (previous.options, previous.exclusions) != (run.options, run.exclusions) for run in (base or new, new)
    )


def keeps_the_input(new: Manifest, other: Manifest) -> bool:
    return new.job != "build" and other.made_from(new.origin)


def tables_to_keep(new: Manifest, previous: Manifest, damaged: set[str]) -> tuple[list[str], dict[str, str]]:
    """The previous run's other tables: those that stay valid, and for the rest the reason why not."""
    others = {name: table for name, table in previous.tables.items() if name not in new.tables}
    if not previous.made_from(new.origin):
        return [], dict.fromkeys(others, "made from another input")
    left_out = {name: "its files are damaged" for name in others if name in damaged}
    # `items` has the same rows in the same order whenever the input is the same.
    before = {name: table.computed_in for name, table in previous.tables.items()}
    changed = {name for name, table in new.tables.items() if table.computed_in != before.get(name)} - {
        "items"
    }
    changed |= left_out.keys()
    while stale := {name for name, table in others.items() if changed & set(table.depends_on)} - changed:
        for name in sorted(stale):
            left_out[name] = f"made from the earlier {min(changed & set(others[name].depends_on))}"
        changed |= stale
    return [name for name in others if name not in left_out], left_out


def newest(history: Sequence[Manifest], n: int) -> list[Manifest]:
    """Of a history that starts with the newest run: the last n runs of each of the last n builds."""
    builds = defaultdict(list)
    for manifest in history:
        builds[manifest.build].append(manifest)
    return [manifest for runs in list(builds.values())[:n] for manifest in runs[:n]]
