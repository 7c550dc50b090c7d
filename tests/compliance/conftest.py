import pytest

from mser_ocr.compliance.loaders.packs import load_rules
from mser_ocr.compliance.matching.matcher import Matcher


@pytest.fixture(scope="session")
def default_matcher():
    return Matcher(load_rules())
