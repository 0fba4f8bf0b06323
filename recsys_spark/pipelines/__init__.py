"""The jobs: read, compute, publish. Each module has `run(spark, settings)`."""
