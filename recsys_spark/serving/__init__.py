"""The HTTP API and the page, over a published model. Nothing here needs Spark."""
