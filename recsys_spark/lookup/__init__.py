"""Answers from a published model, with no Spark. The entry point is `model.Model`."""
