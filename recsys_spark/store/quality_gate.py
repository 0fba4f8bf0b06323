"""The check before publishing, which keeps a broken export from replacing a good model."""

from collections.abc import Iterator, Sequence
from typing import Any

from recsys_spark.errors import ModelError
from recsys_spark.settings.output import OutputSettings
from recsys_spark.settings.runtime import RuntimeSettings
from recsys_spark.store.manifest import Manifest

LEAST_SHARE = 0.5
COUNTS = {"n_ratings": "ratings", "n_users": "users", "n_items": "items"}
ID_TYPES = {"user_id_type": "user ids", "item_id_type": "item ids"}
# These say where the rows come from and go to, or how the job runs. None of them changes who gets a list.
NEUTRAL_SETTINGS = {"data", "items", *OutputSettings.model_fields, *RuntimeSettings.model_fields}


def check(new: Manifest, history: Sequence[Manifest]) -> None:
    """Compare a run, finished or not, with earlier ones (newest first) on the same source."""
    earlier = [old for old in history if old.source == new.source]
    if not earlier:
        return
    problems = list(_input_changes(earlier[0], new))
    # Fewer lists after a change of options, such as a higher --min-ratings, are what was asked for.
    if alike := [old for old in earlier if _recipe(old) == _recipe(new)]:
        problems += _coverage_changes(alike[0], new)
    if problems:
        raise ModelError(
            f"Not published: since the last run on this source, {'; '.join(problems)}. "
            "The model is as it was. Check the input, or pass --accept-changes if this is expected."
        )


def _input_changes(old: Manifest, new: Manifest) -> Iterator[str]:
    for figure, label in COUNTS.items():
        yield from _collapse(label, old.figures.get(figure), new.figures.get(figure))
    for figure, label in ID_TYPES.items():
        before, now = old.figures.get(figure), new.figures.get(figure)
        if before and now and before != str(now):
            yield f"the type of the {label} changed from {before} to {now}"


def _coverage_changes(old: Manifest, new: Manifest) -> Iterator[str]:
    for name in sorted(new.tables.keys() & old.tables.keys()):
        yield from _collapse(f"lists in {name}", old.tables[name].lists, new.tables[name].lists)


def _collapse(label: str, before: int | None, now: int | None) -> Iterator[str]:
    if before and now is not None and now < before * LEAST_SHARE:
        yield f"the number of {label} fell from {before:,} to {now:,}"


def _recipe(manifest: Manifest) -> tuple[str, dict[str, Any]]:
    return manifest.job, {
        key: value for key, value in manifest.settings.items() if key not in NEUTRAL_SETTINGS
    }
