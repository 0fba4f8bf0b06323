"""The options that each job takes. A class's docstring is the job's help."""

from typing import Literal

from pydantic import Field

from recsys_spark.settings.evaluate import EvaluateSettings, TuneSettings
from recsys_spark.settings.input import InputSettings
from recsys_spark.settings.lists import JobListSettings
from recsys_spark.settings.output import OutputSettings
from recsys_spark.settings.recommend import RecommendAllSettings, RecommendSettings
from recsys_spark.settings.report import ReportSettings
from recsys_spark.settings.runtime import RuntimeSettings
from recsys_spark.settings.similarity import ContentSettings, ExclusionSettings, NeighborSettings


class Job(RuntimeSettings, ExclusionSettings, OutputSettings, InputSettings):
    """What all jobs take. Pydantic lists the last base's options first."""

    @property
    def computes_in_the_jvm(self) -> bool:
        given = self.model_dump()
        uses_als = given.get("algorithm") == "als" or "als" in (given.get("algorithms") or ())
        return bool(self.where) or given.get("engine") == "join" or uses_als


class NeighborsJob(NeighborSettings, Job):
    """Find each item's nearest neighbors by ratings."""

    of: Literal["items", "users"] = Field("items", description="Whose neighbors to find.")


class ContentJob(ContentSettings, Job):
    """Find each item's nearest neighbors by what the catalog says of it."""


class BuildJob(RecommendSettings, ContentSettings, NeighborSettings, Job):
    """Build everything that similar, recommend and serve need."""


class RecommendAllJob(JobListSettings, RecommendAllSettings, BuildJob):
    """Write every user's recommendations."""


class EvaluateJob(JobListSettings, EvaluateSettings, BuildJob):
    """Compare the algorithms on held-out ratings."""

    @property
    def computes_in_the_jvm(self) -> bool:
        return super().computes_in_the_jvm or not (self.algorithm or self.algorithms)  # ALS is a default


class TuneJob(TuneSettings, BuildJob):
    """Search for the best settings, and write them as a config file."""


class ReportJob(ReportSettings, Job):
    """Describe the ratings and their model in one HTML file."""


JOBS: dict[str, type[Job]] = {
    "build": BuildJob,
    "neighbors": NeighborsJob,
    "content": ContentJob,
    "recommend-all": RecommendAllJob,
    "report": ReportJob,
    "evaluate": EvaluateJob,
    "tune": TuneJob,
}
