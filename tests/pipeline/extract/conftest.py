import pytest

from tests.nights import InProcessCluster, Marketplace


@pytest.fixture
def market(tmp_path):
    return Marketplace(str(tmp_path), InProcessCluster())
