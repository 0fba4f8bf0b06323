import pytest

from tests.pipelines.shop import Shop


@pytest.fixture
def shop(spark, tmp_path):
    return Shop(tmp_path)
