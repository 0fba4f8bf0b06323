"""Models whose manifests have no `options` and `exclusions`: both are derived from what they do record."""

from typing import Any

from recsys_spark.lookup.recommenders import stored_algorithms
from recsys_spark.settings.input import NONE, InputSettings
from recsys_spark.settings.jobs import JOBS
from recsys_spark.store.manifest import HISTORIES, Options
from recsys_spark.store.runs import StoredRun, published_runs

DEFAULTS_WHEN_STORED = {"term_weighting": "tfidf"}  # where today's differ


def options_of(model: StoredRun) -> Options:
    if model.manifest.options is not None:
        return model.manifest.options
    options = {"input": _input_of(model)}
    for job in ("build", "neighbors", "content"):
        if (given := _given_to(job, model)) is not None and given.get("of") is None:
            options[job] = {name: value for name, value in given.items() if name != "exclude"}
    if lists := model.manifest.tables.get("recommendations"):
        options["recommend-all"] = dict(lists.about)
        if (
            model.has(HISTORIES)
            and lists.about["algorithm"] == model.manifest.tables[HISTORIES].about["algorithm"]
        ):
            del options["recommend-all"]["algorithm"]
    return options


def exclusions_of(model: StoredRun) -> tuple[str | None, float | None, list[str]]:
    """The --exclude file, the --min-mean, and the ids of the items that are blocked for another reason."""
    given = _given_to("build", model) or _given_to(model.manifest.job, model) or {}
    if not stored_algorithms(model) and not given.get(
        "exclude"
    ):  # a table job's --min-mean was for its table
        return None, None, []
    least = given.get("min_mean")
    ids = [
        str(item["item_id"])
        for item in model.read("items", ["item_id", "mean_rating", "listable"]).to_pylist()
        if not item["listable"] and (least is None or (item["mean_rating"] or float("-inf")) >= least)
    ]
    return given.get("exclude"), least, ids


def _input_of(model: StoredRun) -> dict[str, Any]:
    ratings, catalog = (model.manifest.origin.get(part) or {} for part in ("ratings", "catalog"))
    options = {key: value for key, value in (catalog | ratings).items() if key in InputSettings.model_fields}
    items = catalog.get("data", NONE)
    options |= {"data": ratings.get("data"), "items": None if items == ratings.get("data") else items}
    return {name: value for name, value in options.items() if value is not None}


def _given_to(job: str, model: StoredRun) -> dict[str, Any] | None:
    """The options other than defaults of that job's last run on the model's input, if one is kept."""
    for manifest in (run.manifest for run in published_runs(model.folder)):
        if (
            manifest.number <= model.manifest.number
            and manifest.job == job
            and manifest.made_from(model.manifest.origin)
        ):
            left_out = {*InputSettings.model_fields, "out", "accept_changes", "verbose", "keep_runs"}
            fields = {name: field for name, field in JOBS[job].model_fields.items() if name not in left_out}
            given = {name: manifest.settings.get(name, field.default) for name, field in fields.items()}
            defaults = {name: field.default for name, field in fields.items()} | DEFAULTS_WHEN_STORED
            return {name: value for name, value in given.items() if value not in (None, defaults[name])}
    return None
