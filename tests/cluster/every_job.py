"""Run every job in one session, the way a managed platform would call us.

    python every_job.py DATA OUT RESULTS [KEY=VALUE ...]

Models go under OUT, which may be any URI; other results go in the local folder RESULTS. The variable
JOIN_WHERE narrows the input of the join engine, which is slow by design.
"""

import json
import os
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

from pyspark.sql import SparkSession

from recsys_spark import release
from recsys_spark.cli import run

# Each setting that `tune` tries costs a fit or several Spark jobs, and they all take the same route.
NOT_TUNED = ["--measure", "cosine", "--weighting", "none", "--shrinkage", "20"]
NOT_TUNED += ["--half-life", "4", "--follow-weight", "1", "--popularity-bias", "0", "--quality-bias", "0"]
LIST_OPTIONS = ["--seen", "include", "--diversity", "0.5"]
BLOCKED = ["--item-where", "title NOT LIKE '%7%'"]


def jobs(data, out, results):
    """A name for each job's output, and its arguments."""
    model = ["--out", f"{out}/build"]
    return {
        "build": ["build", "--data", data, *model],
        "recommend-all": ["recommend-all", *model, *LIST_OPTIONS],  # finds its input in the manifest
        "report": ["report", *model, "--to", f"{results}/report.html", "--json"],
        "als": ["recommend-all", "--data", data, "--out", f"{out}/als", "--algorithm", "als", *BLOCKED],
        "content": ["content", "--items", f"{data}/movies.csv", "--out", f"{out}/content"],
        "users": ["neighbors", "--data", data, "--out", f"{out}/users", "--of", "users"],
        "join": [
            *["neighbors", "--data", f"{data}/ratings.csv", "--out", f"{out}/join"],
            *[
                "--engine",
                "join",
                "--measure",
                "pearson",
                "--where",
                os.environ.get("JOIN_WHERE", "rating > 1"),
            ],
        ],
        "evaluate": ["evaluate", "--data", data, *model, "--json"],
        "tune": ["tune", "--data", data, *model, "--to", f"{results}/tuned.toml", *NOT_TUNED],
    }


def use_the_estimator(spark, data, out, results, scratch):
    """In a Pipeline, through saving and loading. What it answers goes in `results`."""
    from pyspark.ml import Pipeline, PipelineModel

    from recsys_spark.ml import NdcgEvaluator, Recommender

    ratings = spark.read.csv(
        f"{data}/ratings.csv", "userId int, movieId int, rating float, timestamp long", header=True
    )
    test, train = (ratings.where(f"timestamp % 500 {sign} 20") for sign in ("<", ">="))
    fitted = Pipeline(stages=[Recommender(rankCol="rank", scratch=scratch)]).fit(train)
    fitted.save(f"{out}/pipeline")
    (model,) = PipelineModel.load(f"{out}/pipeline").stages
    scored, some = model.transform(test), test.where("userId <= 20")
    frames = {
        "scored": scored.where("userId <= 20"),
        "for all": model.recommendForAllUsers(3).where("userId <= 20"),
        "for users": model.recommendForUserSubset(some, 3),
        "for items": fitted.stages[0].recommendForItemSubset(some.where("userId <= 3"), 3),
        "similar": fitted.stages[0].similarItems(2).where("item_id <= 20"),
    }
    answers = {name: sorted(frame.collect()) for name, frame in frames.items()}
    answers["ndcg"] = round(NdcgEvaluator().evaluate(scored), 9)
    Path(results, "estimator.json").write_text(json.dumps(answers))
    release()


def forbid_what_serverless_forbids(spark):
    def refuse(*_, **__):
        raise RuntimeError("[NOT_SUPPORTED_WITH_SERVERLESS]")

    for method in ("persist", "cache", "unpersist", "checkpoint", "localCheckpoint"):
        setattr(type(spark.range(1)), method, refuse)
    type(spark.conf).set = type(spark).stop = refuse
    read = type(spark.conf).get

    def read_for_pyspark_only(*arguments, **options):
        caller = sys._getframe(1).f_globals["__name__"]
        return (read if caller.startswith("pyspark") else refuse)(*arguments, **options)

    type(spark.conf).get = read_for_pyspark_only


def main(data, out, results, *properties):
    builder = SparkSession.builder.config(map=dict(pair.split("=", 1) for pair in properties))
    spark = builder.getOrCreate()
    settings_before = dict(spark.sql("SET").collect())
    scratch = []
    if "IS_SERVERLESS" in os.environ:
        forbid_what_serverless_forbids(spark)
        scratch = ["--scratch", f"{out}/scratch"]
    for name, arguments in jobs(data, out, results).items():
        print("=====", name, file=sys.stderr, flush=True)
        started = time.monotonic()
        with Path(results, f"{name}.out").open("w") as output, redirect_stdout(output):
            run(arguments + scratch)
        print(f"took {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)
    print("===== estimator", file=sys.stderr, flush=True)
    use_the_estimator(spark, data, out, results, scratch[-1] if scratch else None)
    assert dict(spark.sql("SET").collect()) == settings_before  # and the session is still alive


if __name__ == "__main__":
    main(*sys.argv[1:])
