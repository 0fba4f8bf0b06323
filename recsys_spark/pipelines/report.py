"""`report`: describe the ratings, and the model built from them, in one HTML file."""

import json
import logging
from pathlib import PurePosixPath

from pyspark.sql import SparkSession

from recsys_spark.pipelines.common import loaded, stored, uses_stored_input
from recsys_spark.pipelines.remembered import JobRequest
from recsys_spark.pipelines.runner import job
from recsys_spark.pipelines.stored_ratings import has_exact_ratings
from recsys_spark.report.document import render
from recsys_spark.report.figures import rating_figures
from recsys_spark.report.model_figures import model_figures
from recsys_spark.settings.jobs import ReportJob
from recsys_spark.store.folders import explained, open_folder
from recsys_spark.store.outputs import refuse_to_replace

log = logging.getLogger(__name__)


@job("report")
def run(spark: SparkSession, request: JobRequest[ReportJob]) -> None:
    settings = request.settings
    parent, slash, file_name = settings.to.rpartition("/")
    folder = open_folder(parent + slash or ".")
    is_stored = request.model and uses_stored_input(request) and has_exact_ratings(request.model)
    with (stored if is_stored else loaded)(spark, request) as inputs:
        refuse_to_replace(settings.to, inputs.origin, (rule.exclude for rule in inputs.rules.values()))
        packed, source = inputs.packed, inputs.origin["ratings"]
        if not inputs.model and request.model:
            log.info("The model in --out was built from another input, so the report leaves it out.")
        figures = {
            "name": "The built-in sample" if source["simulated"] else PurePosixPath(source["data"]).name,
            "simulated": source["simulated"],
            "where": source.get("where"),
            **rating_figures(packed, inputs.items, settings.min_ratings),
            "model": model_figures(inputs.model) if inputs.model else None,
        }
        page = render(figures, packed.items)
    with explained("write", settings.to):
        folder.put(file_name, page)
    log.info("Wrote %s.", folder.locate(file_name))
    if settings.as_json:
        print(json.dumps(figures, indent=2, allow_nan=False))
