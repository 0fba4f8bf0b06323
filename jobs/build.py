"""spark-submit jobs/build.py [options]: the same as `recsys-spark build`."""

import sys

from recsys_spark.cli import main

if __name__ == "__main__":
    main(["build", *sys.argv[1:]])
