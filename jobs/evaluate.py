"""spark-submit jobs/evaluate.py [options]: the same as `recsys-spark evaluate`."""

import sys

from recsys_spark.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
