"""Options that change how a job runs, and never its result."""

from pydantic import Field

from recsys_spark.settings.base import Settings


class RuntimeSettings(Settings):
    task_memory: float = Field(1024, gt=0, description="Memory that one Python task may use, in MB.")
    scratch: str | None = Field(
        None,
        description="Folder for intermediate results. By default: the temporary folder in local mode, "
        "and Spark's cache on a cluster.",
    )
    verbose: bool = Field(False, description="Show Spark's own log, and the time that each stage takes.")

    @property
    def computes_in_the_jvm(self) -> bool:
        """Whether Spark itself does heavy work, rather than only scheduling Python tasks."""
        return False
