"""Personal recommenders. Fitting may use Spark; scoring sees arrays only."""
