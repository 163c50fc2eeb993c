import errno
import hashlib
import io
import json
import os
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from stc_geometric.datasets import NorthwesternUCLA, load_splits
from stc_geometric.errors import InputError, MissingDataError
from tests.datasets.samples import write_all_sqe, zipped


@pytest.fixture
def raw(tmp_path):
    return write_all_sqe(tmp_path / "raw")


def checksum(root):
    digest = hashlib.sha256()
    for path in sorted(root.glob("all_sqe/*.json")):
        digest.update(
            path.stem.encode() + np.array(json.loads(path.read_text())["skeletons"], "<f4").tobytes()
        )
    return digest.hexdigest()


@pytest.fixture
def site(server, raw, monkeypatch):
    server.files["/all_sqe.zip"] = zipped(raw)
    monkeypatch.setattr(NorthwesternUCLA, "url", f"{server.url}/all_sqe.zip")
    monkeypatch.setattr(NorthwesternUCLA, "checksum", checksum(raw))
    return server


def test_every_form_of_root_gives_the_same_clips(tmp_path, raw, caplog):
    archive = zipped(raw, [("__MACOSX/all_sqe/._a01_s01_e00_v01.json", "junk")])
    for name in ("zip/all_sqe.zip", "renamed/download (1).zip", "both/all_sqe.zip"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(archive)
    shutil.copytree(raw, tmp_path / "both/raw")
    (raw / "holiday.zip").write_text("unrelated, and not even an archive")
    roots = ["raw", "raw/all_sqe", "zip", "zip/all_sqe.zip", "renamed", "both"]
    assert len({NorthwesternUCLA(tmp_path / root).fingerprint for root in roots}) == 1
    assert "8 training and 4 test clips; the protocol has 1,020 and 464" in caplog.text


def test_it_downloads_once_for_all_jobs(tmp_path, raw, site):
    with ThreadPoolExecutor(2) as pool:
        datasets = list(pool.map(NorthwesternUCLA, [tmp_path / "new"] * 2))
    datasets.append(NorthwesternUCLA(tmp_path / "new", force_reload=True))
    assert {dataset.fingerprint for dataset in datasets} == {NorthwesternUCLA(raw).fingerprint}
    assert site.requests == ["/all_sqe.zip"]


@pytest.mark.parametrize(
    ("content", "extra", "cause"),
    [
        (None, 0, "404"),
        (b"<html>Sign in</html>", 0, "cannot be read as a zip"),
        (b"PK\x05\x06" + bytes(18), 0, "holds no Northwestern-UCLA files"),
        (b"PK", 1000, "closed after 2 of 1,002 bytes"),
        (b"PK", 2**40, "larger than the limit"),
    ],
)
def test_a_failed_download_leaves_nothing(tmp_path, site, content, extra, cause):
    good = site.files
    site.files, site.extra = {"/all_sqe.zip": content} if content else {}, extra
    with pytest.raises(MissingDataError, match=f"(?s)Save {site.url}.*{cause}"):
        NorthwesternUCLA(tmp_path / "new")
    assert not list((tmp_path / "new").glob("*.zip"))
    site.files, site.extra = good, 0
    assert len(NorthwesternUCLA(tmp_path / "new")) == 8


def test_a_download_with_other_values_is_refused(tmp_path, raw, site):
    shutil.copy(raw / "all_sqe/a01_s01_e00_v01.json", raw / "all_sqe/a01_s01_e00_v02.json")
    site.files["/all_sqe.zip"] = zipped(raw)
    with pytest.raises(MissingDataError, match="do not have the checksum"):
        NorthwesternUCLA(tmp_path / "new")
    assert not list((tmp_path / "new").glob("*.zip"))


def test_the_real_clips_pass_as_a_download(tmp_path, unpacked, server, monkeypatch):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in unpacked("nw-ucla").glob("all_sqe/*.json"):
            archive.write(path, path.name)
    server.files["/"] = buffer.getvalue()
    monkeypatch.setattr(NorthwesternUCLA, "url", server.url)
    assert len(NorthwesternUCLA(tmp_path)) == 1020


def test_a_full_disk_or_a_kill_during_the_download(tmp_path, site, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    root = tmp_path / "new"
    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space left.*all_sqe\.zip"):
        patch.setattr(os, "fsync", full)
        NorthwesternUCLA(root)
    assert not list(root.glob("*.zip"))
    (root / ".partial-0badf00d-all_sqe.zip").write_bytes(
        site.files["/all_sqe.zip"][:100]
    )  # as a kill leaves it
    assert len(NorthwesternUCLA(root)) == 8
    assert [path.name for path in root.glob("*.zip")] == ["all_sqe.zip"]


def test_download_can_be_forbidden(tmp_path, site):
    with pytest.raises(MissingDataError):
        NorthwesternUCLA(tmp_path / "new", download=False)
    assert not site.requests and not (tmp_path / "new").exists()


@pytest.mark.parametrize("member", ["../a01_s03_e00_v01.json", "/top.json", "C:\\top.json", "a\\..\\..\\b"])
def test_an_archive_with_paths_outside_its_folder_is_refused(tmp_path, raw, member):
    (tmp_path / "all_sqe.zip").write_bytes(zipped(raw, [(member, "{}")]))
    with pytest.raises(InputError, match=r"all_sqe\.zip: .*outside"):
        NorthwesternUCLA(tmp_path / "all_sqe.zip")


def test_cut_and_absurd_archives_are_refused(tmp_path, raw):
    content, path = zipped(raw), tmp_path / "all_sqe.zip"
    size = content.rindex(b"PK\x01\x02") + 24  # the last member's unpacked size
    for damaged, cause in [
        (content[:-50], "cannot be read as a zip"),
        (content[:size] + b"\xf0\xff\xff\xf0" + content[size + 4 :], "claims to unpack to"),
        (content[:200] + bytes(20) + content[220:], r"a01_s01_e00_v01\.json: cannot be read"),
    ]:
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=cause):
            NorthwesternUCLA(path)


def test_a_bad_member_is_named_within_its_archive(tmp_path, raw):
    (tmp_path / "all_sqe.zip").write_bytes(zipped(raw, [("all_sqe/a02_s01_e00_v01.json", '{"skeletons": [')]))
    with pytest.raises(InputError, match=r"all_sqe\.zip/all_sqe/a02_s01_e00_v01\.json: it is cut short"):
        NorthwesternUCLA(tmp_path / "all_sqe.zip")


def test_two_different_files_of_one_name_are_refused(raw):
    shutil.copytree(raw / "all_sqe", raw / "copy")
    assert len(NorthwesternUCLA(raw)) == 8
    shutil.copy(raw / "copy/a01_s01_e00_v01.json", raw / "copy/a01_s01_e00_v02.json")
    with pytest.raises(InputError, match="have the same name but differ"):
        NorthwesternUCLA(raw)


def test_real_data(unpacked):
    root = unpacked("nw-ucla")
    splits = load_splits("ucla", root)
    assert (len(splits.train), len(splits.test), splits.val, splits.held_out) == (1020, 464, None, False)
    assert np.isin(splits.test.content_hashes, splits.train.content_hashes).sum() == 95
    assert (splits.train.frames.min(), splits.test.frames.min()) == (1, 1)
    for clip in splits.test[::10]:
        fields = json.loads((root / "all_sqe" / f"{clip.sample_id}.json").read_text())
        assert clip.y == int(fields["label"]) - 1
        np.testing.assert_array_equal(clip.x[0], np.float32(fields["skeletons"]))
