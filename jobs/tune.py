"""spark-submit jobs/tune.py [options]: the same as `recsys-spark tune`."""

import sys

from recsys_spark.cli import main

if __name__ == "__main__":
    main(["tune", *sys.argv[1:]])
