"""How work gets done on Spark, whichever platform provides it."""
