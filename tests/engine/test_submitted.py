from recsys_spark.engine.submitted import JAVA_OPTIONS, submitted_options


def test_what_the_user_gave_to_spark_submit_wins():
    options = submitted_options({"spark.buffer.pageSize": "32m", JAVA_OPTIONS: "-XX:Tier4CompileThreshold=1"})
    assert "spark.buffer.pageSize" not in options
    assert options["spark.sql.ui.explainMode"] == "simple"
    assert options[JAVA_OPTIONS].endswith(" -XX:Tier4CompileThreshold=1")
