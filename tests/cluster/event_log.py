"""What an application cost, from Spark's event log."""

import json
from collections import Counter
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    jobs: int
    shuffled_bytes: int
    largest_task_input: int  # bytes read from a shuffle
    largest_stage_result: int  # bytes sent to the driver, which is what spark.driver.maxResultSize limits


def logging_to(folder):
    """Spark properties."""
    options = {"enabled": "true", "dir": folder.as_uri(), "compress": "false", "rolling.enabled": "false"}
    return {f"spark.eventLog.{name}": value for name, value in options.items()}


def cost_in(folder):
    """Of the application that finished last."""
    newest = max((file for file in folder.iterdir() if file.name[0] != "."), key=lambda f: f.stat().st_mtime)
    jobs, shuffled, largest_input, results = 0, 0, 0, Counter()
    for event in map(json.loads, newest.read_text().splitlines()):
        jobs += event["Event"] == "SparkListenerJobStart"
        if metrics := event.get("Task Metrics"):
            read = metrics["Shuffle Read Metrics"]
            shuffled += metrics["Shuffle Write Metrics"]["Shuffle Bytes Written"]
            largest_input = max(largest_input, read["Remote Bytes Read"] + read["Local Bytes Read"])
            results[event["Stage ID"]] += metrics["Result Size"]
    return Cost(jobs, shuffled, largest_input, max(results.values(), default=0))
