"""The model folder: publishing runs into it, and reading them back. Reading needs no Spark."""
