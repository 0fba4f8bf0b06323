"""spark-submit jobs/content.py [options]: the same as `recsys-spark content`."""

import sys

from recsys_spark.cli import main

if __name__ == "__main__":
    main(["content", *sys.argv[1:]])
