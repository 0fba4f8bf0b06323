"""spark-submit jobs/recommend_all.py [options]: the same as `recsys-spark recommend-all`."""

import sys

from recsys_spark.cli import main

if __name__ == "__main__":
    main(["recommend-all", *sys.argv[1:]])
