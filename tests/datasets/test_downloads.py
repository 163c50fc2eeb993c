import hashlib

import pytest

from stc_geometric.errors import InputError
from stc_geometric.storage.downloads import cached_download, user_cache


def test_a_cached_download_is_verified_every_time(server):
    arguments = (f"{server.url}/weights", "models/weights.bin", hashlib.sha256(b"right").hexdigest())
    server.files["/weights"] = b"wrong"
    with pytest.raises(InputError, match="/weights: its SHA-256 is"):
        cached_download(*arguments)
    assert not list(user_cache().rglob("*.bin"))
    server.files["/weights"] = b"right"
    assert cached_download(*arguments).read_bytes() == b"right"
    cached_download(*arguments).write_bytes(b"right, then damaged")
    assert cached_download(*arguments).read_bytes() == b"right" and len(server.requests) == 3
