import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Each test has a pose cache of its own, and counts its own pictures."""
    from tests.io.video.footage import Squares

    monkeypatch.setattr("stc_geometric.io.video.extraction.user_cache", lambda: tmp_path / ".cache")
    monkeypatch.setattr(Squares, "seen", [])
    return tmp_path / ".cache" / "poses"
