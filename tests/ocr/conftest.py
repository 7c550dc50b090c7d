import pytest

from mser_ocr import Engine


@pytest.fixture(scope="session")
def engine():
    return Engine()
