"""spark-submit jobs/report.py [options]: the same as `recsys-spark report`."""

import sys

from recsys_spark.cli import main

if __name__ == "__main__":
    main(["report", *sys.argv[1:]])
