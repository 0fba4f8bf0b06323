"""Spark properties for a session that a job starts itself under spark-submit."""

from collections.abc import Mapping

DEFAULTS = {
    "spark.sql.execution.arrow.maxBytesPerBatch": "4m",  # the JVM reuses only small buffers
    "spark.sql.ui.explainMode": "simple",  # the driver writes the plan out again after every stage
    "spark.buffer.pageSize": "4m",  # every sort allocates and clears a page, by default of 64 MB
}
JAVA_OPTIONS = "spark.executor.extraJavaOptions"
# 40 times HotSpot's thresholds for its optimizing compiler, which otherwise spends a third of an executor's
# CPU time on start-up code. Code that runs for every row still passes them within a second.
LATE_OPTIMIZATION = (
    "-XX:Tier4InvocationThreshold=200000 -XX:Tier4MinInvocationThreshold=24000 "
    "-XX:Tier4CompileThreshold=600000 -XX:Tier4BackEdgeThreshold=1600000"
)


def submitted_options(given: Mapping[str, str]) -> dict[str, str]:
    """What is `given` wins. So do its Java options, because the JVM takes the last value of a flag."""
    options = {key: value for key, value in DEFAULTS.items() if key not in given}
    return options | {JAVA_OPTIONS: f"{LATE_OPTIMIZATION} {given.get(JAVA_OPTIONS, '')}".strip()}
