import pytest

from tests.review.studies import write_study


@pytest.fixture
def data(tmp_path):
    return write_study(tmp_path)
