"""A Spark ML estimator that takes the place of `pyspark.ml.recommendation.ALS`."""

from recsys_spark.ml.estimator import Recommender
from recsys_spark.ml.evaluator import NdcgEvaluator
from recsys_spark.ml.model import RecommenderModel

__all__ = ["NdcgEvaluator", "Recommender", "RecommenderModel"]
