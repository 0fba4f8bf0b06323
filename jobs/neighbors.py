"""spark-submit jobs/neighbors.py [options]: the same as `recsys-spark neighbors`."""

import sys

from recsys_spark.cli import main

if __name__ == "__main__":
    main(["neighbors", *sys.argv[1:]])
