"""Compiled loops. Importing Numba takes half a second, so only batch work imports this module."""

from numba.extending import register_jitable

from recsys_spark.algorithms import scorer
from recsys_spark.engine.compiled import kernel

for step in (scorer.add_scores, scorer.top_n, scorer.explain):
    register_jitable(step)
rank_users = kernel(scorer.rank_users)
