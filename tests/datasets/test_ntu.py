import hashlib
import shutil

import pytest
import torch

from stc_geometric.datasets import NTURGBD, load_splits
from stc_geometric.datasets.ntu_protocols import CLASSES, splits_of
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.io import read
from stc_geometric.io.formats.ntu import select_actors
from tests.datasets.samples import distinct, zipped
from tests.io.writers import noisy_ntu_clip, write_ntu, write_text

A, B, C = "S001C001P001R001A001", "S002C002P003R001A060", "S003C003P038R002A050"
D, E = "S018C001P041R001A061", "S019C002P103R001A120"
LIST = "NTU_RGBD_samples_with_missing_skeletons.txt"
HEADER = '302 of the captured samples in the "NTU RGB+D" dataset have missing data.\r\nIgnore them.\r\n\r\n'


@pytest.fixture
def root(tmp_path):
    for name in (A, B, C, D, E):
        folder = "nturgb+d_skeletons" if name < D else "second"
        write_ntu(tmp_path / "ntu" / folder / f"{name}.skeleton", distinct(name, 25))
    return tmp_path / "ntu"


@pytest.mark.parametrize(
    ("name", "train", "test"),
    [
        ("ntu60-xsub", [A, C], [B]),
        ("ntu60-xview", [B, C], [A]),
        ("ntu120-xsub", [A, C, E], [B, D]),
        ("ntu120-xset", [B, D], [A, C, E]),
    ],
)
def test_protocols_from_folders_and_zips(tmp_path, root, name, train, test):
    (tmp_path / "zips").mkdir()
    (tmp_path / "zips/nturgbd_skeletons_s001_to_s017.zip").write_bytes(zipped(root / "nturgb+d_skeletons"))
    (tmp_path / "zips/nturgbd_skeletons_s018_to_s032.zip").write_bytes(zipped(root / "second"))
    splits, packed = load_splits(name, root), load_splits(name, tmp_path / "zips")
    assert (splits.train.sample_ids, splits.test.sample_ids) == (train, test)
    assert splits.train.labels.tolist() == [int(clip[-3:]) - 1 for clip in train]
    assert splits.train.num_classes == int(name[3:-5].rstrip("-"))
    assert (packed.train.fingerprint, packed.test.fingerprint) == (
        splits.train.fingerprint,
        splits.test.fingerprint,
    )


def test_protocol_tables():
    trained = [p for p in range(1, 107) if "xsub_train" in splits_of(f"S001C001P{p:03}R001A001")]
    assert len(trained) == 53 and sum(performer <= 40 for performer in trained) == 20
    assert len(set(CLASSES)) == 120
    assert (CLASSES[0], CLASSES[49], CLASSES[59], CLASSES[100]) == (
        "drink water",
        "punch/slap",
        "walk apart",
        "cross toe touch",
    )


def test_protocols_share_one_processed_file(root, processed):
    load_splits("ntu60-xsub", root), load_splits("ntu60-xview", root)
    shutil.rmtree(root / "nturgb+d_skeletons"), shutil.rmtree(root / "second")
    assert NTURGBD(root, protocol="xview", split="test").sample_ids == [A]
    assert len(processed) == 1


def test_actors_are_selected_and_empty_clips_dropped(root, caplog):
    path = write_ntu(root / "S001C001P001R001A055.skeleton", noisy_ntu_clip())
    write_text(root / "S001C001P001R001A002.skeleton", "2\n0\n0\n")
    write_text(root / "S001C001P001R001A003.skeleton", "0\n")
    dataset = NTURGBD(root)
    assert dataset.sample_ids == [A, path.stem, C]
    assert dataset[1].x.shape == (2, 37, 25, 3) and torch.equal(dataset[1].x, select_actors(read(path)).x)
    assert "3 training and 1 test clips; the protocol has 40,091 and 16,487" in caplog.text
    assert "no skeleton: 2" in caplog.text


def test_offline_it_says_what_is_lacking_until_the_list_is_there(root, caplog):
    for _ in range(2):
        caplog.clear()
        assert NTURGBD(root).sample_ids == [A, C]
        assert "list of missing samples was not at hand" in caplog.text
    caplog.clear()
    write_text(root / LIST, f"{HEADER}{A}\r\n")
    write_text(root / "nturgb+d_skeletons" / f"{A}.skeleton", "a listed sample is not even read")
    assert NTURGBD(root).sample_ids == [C]
    assert "not at hand" not in caplog.text


def test_the_list_is_downloaded(root, server, monkeypatch):
    monkeypatch.setattr(NTURGBD, "url", server.url)
    server.files[f"/{LIST}"] = b"<html>Sign in to this network</html>"
    assert NTURGBD(root).sample_ids == [A, C] and not (root / LIST).exists()
    monkeypatch.setattr(NTURGBD, "checksums", {60: hashlib.sha256(C.encode()).hexdigest()})
    server.files[f"/{LIST}"] = f"{HEADER}{A}\n".encode()
    assert NTURGBD(root, force_reload=True).sample_ids == [A, C] and not (root / LIST).exists()
    server.files[f"/{LIST}"] = f"{HEADER}{C}\n".encode()
    NTURGBD(root, force_reload=True, download=False)
    assert NTURGBD(root, force_reload=True).sample_ids == NTURGBD(root).sample_ids == [A]
    assert len(server.requests) == 3


def test_the_real_list_of_120_serves_60(root, shared_data):
    shutil.copy(shared_data / "lists/NTU_RGBD120_samples_with_missing_skeletons.txt", root)
    write_ntu(root / "S001C002P005R002A008.skeleton", distinct("listed", 25))
    assert NTURGBD(root).sample_ids == [A, C]


@pytest.mark.parametrize(("size", "name"), [(60, LIST), (120, LIST.replace("RGBD", "RGBD120"))])
def test_the_real_lists_pass_as_downloads(root, shared_data, monkeypatch, size, name):
    monkeypatch.setattr(NTURGBD, "url", (shared_data / "lists").as_uri())
    NTURGBD(root, size)
    assert (root / name).exists()


def test_all_damaged_files_are_named(root):
    write_text(root / "S001C001P001R001A002.skeleton", "1000000000\n")
    write_text(root / "S001C001P001R001A003.skeleton", "3\n1\n")
    with pytest.raises(InputError, match=r"(?s)2 of 5 clips.*A002\.skeleton.*A003\.skeleton"):
        NTURGBD(root)


def test_mistakes_are_explained(tmp_path):
    with pytest.raises(MissingDataError, match=r"rose1\.ntu\.edu\.sg.*s018_to_s032"):
        NTURGBD(tmp_path, 120)
    with pytest.raises(InputError, match="received 'xset' for 60"):
        NTURGBD(tmp_path, 60, "xset")
    for action in range(1, 61):
        write_text(tmp_path / f"S001C001P001R001A{action:03}.skeleton", "0\n")
    with pytest.raises(InputError, match="only the actions 1 to 60"):
        NTURGBD(tmp_path, 120)
