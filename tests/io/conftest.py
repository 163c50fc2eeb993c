import pytest

from stc_geometric.io.source import notify


@pytest.fixture(autouse=True)
def _notices_are_new():
    notify.cache_clear()
