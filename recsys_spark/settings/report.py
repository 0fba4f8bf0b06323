"""Options of the `report` job."""

from pydantic import Field, PositiveInt, field_validator

from recsys_spark.settings.base import Settings


class ReportSettings(Settings):
    to: str = Field("report.html", description="The HTML file to write: a local, Volumes or S3 path.")
    as_json: bool = Field(False, alias="json", description="Also print the report's figures as JSON.")
    min_ratings: PositiveInt | None = Field(
        None, description="Fewest ratings for a place among the best rated. Left out: fitted to the data."
    )

    @field_validator("to")
    @classmethod
    def _is_html(cls, to: str) -> str:
        # The file is replaced without asking, so a typing error must not be able to name an input.
        if not to.lower().endswith((".html", ".htm")):
            raise ValueError("the report is an HTML file, so its name must end in .html")
        return to
