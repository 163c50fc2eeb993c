import os
import pickle

import numpy as np
import pytest

from stc_geometric.datasets import NTURGBD, KineticsSkeleton, load_splits
from stc_geometric.errors import InputError
from tests.io.writers import person

# Trained on in xsub but tested on in xview, and the reverse.
TRAIN, TEST = ["S001C001P001R001A001", "S001C001P002R001A050"], ["S002C002P003R001A060"]
LABELS = [0, 49, 59]
CLIPS = [person(6)[None], np.stack([person(9, seed=1), person(9, seed=2, at=1)]), person(4, seed=3)[None]]


def dump(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(content))
    return path


def write_pyskl(path, clips=CLIPS, labels=LABELS, other="xview", scores=False):
    annotations = [
        {"frame_dir": name, "label": label, "total_frames": x.shape[1], "keypoint": x.astype(np.float16)}
        | ({"keypoint_score": np.full(x.shape[:3], 0.5, np.float16), "img_shape": (9, 9)} if scores else {})
        for name, label, x in zip(TRAIN + TEST, labels, clips, strict=True)
    ]
    split = {"xsub_train": TRAIN, "xsub_val": TEST, f"{other}_train": TEST, f"{other}_val": TRAIN}
    return dump(path, {"split": split, "annotations": annotations})


def pad(clips):
    padded = np.zeros((len(clips), 2, 20, *clips[0].shape[2:]), np.float32)
    for row, x in zip(padded, clips, strict=True):
        row[: len(x), : x.shape[1]] = x
    return padded


def write_ctrgcn(path, classes=60, clips=CLIPS, save=np.savez):
    x, y = pad(clips).swapaxes(1, 2).reshape(3, 20, 150), np.eye(classes)[LABELS]
    save(path, x_train=x[:2], y_train=y[:2], x_test=x[2:], y_test=y[2:])
    return path


def write_stgcn(folder, clips=CLIPS, data="data"):
    x, names = pad(clips).transpose(0, 4, 2, 3, 1), [f"{name}.skeleton" for name in TRAIN + TEST]
    for split, part in (("train", slice(2)), ("val", slice(2, 3))):
        dump(folder / f"{split}_label.pkl", (names[part], LABELS[part]))
        np.save(folder / f"{split}_{data}.npy", np.ascontiguousarray(x[part]))
    return folder / f"train_{data}.npy"


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: write_pyskl(folder / "ntu60_3danno.pkl"),
        lambda folder: write_pyskl(folder / "ntu60_3danno.pkl").parent,
        lambda folder: write_ctrgcn(folder / "NTU60_CS.npz"),
        lambda folder: write_ctrgcn(folder / "renamed.npz", save=np.savez_compressed),
        write_stgcn,
        lambda folder: write_stgcn(folder, data="data_joint").parent,
        lambda folder: write_stgcn(folder).with_name("val_label.pkl"),
    ],
)
def test_ntu_files_give_the_unpadded_clips(tmp_path, write, processed):
    path = write(tmp_path)
    splits = load_splits("ntu60-xsub", path)
    assert (len(splits.train), splits.train.skeleton.name, splits.train.has_scores) == (2, "ntu25", False)
    for item, x, label in zip([*splits.train, *splits.test], CLIPS, LABELS, strict=True):
        np.testing.assert_allclose(item.x, x, atol=2e-3)
        assert item.y == label
    assert NTURGBD(path, split="test").fingerprint == splits.test.fingerprint and len(processed) == 1


def test_a_pickle_in_2d_with_scores_serves_both_protocols(tmp_path):
    path = write_pyskl(tmp_path / "ntu60_hrnet.pkl", [x[:, :, :17, :2] for x in CLIPS], scores=True)
    dataset = NTURGBD(path, protocol="xview")
    assert (dataset.sample_ids, dataset.skeleton.name, dataset.channels) == (TEST, "coco17", 2)
    assert dataset[0].score.unique().tolist() == [0.5]
    assert NTURGBD(path).sample_ids == TRAIN


def test_ctrgcns_copied_person_and_centring(tmp_path):
    centred = [x - x[0, 0, 1] for x in CLIPS]
    copied = [np.concatenate([x, x]) if len(x) == 1 else x for x in centred]
    dataset = NTURGBD(write_ctrgcn(tmp_path / "NTU120_CSet.npz", 120, copied), 120, "xset")
    assert dataset.people.tolist() == [1, 2]
    np.testing.assert_allclose(dataset[0].x, centred[0], atol=1e-8)
    assert dataset.padded([0]).score.all()  # the joint at the origin is not taken for a missing one


@pytest.mark.parametrize(("data", "y_sign"), [("data", 1), ("data_joint", -1)])
def test_kinetics_arrays_return_to_the_units_of_the_json_files(tmp_path, data, y_sign):
    rng = np.random.default_rng(0)
    clips = [rng.uniform(0.1, 0.9, (people, 5, 18, 3)) for people in (1, 2, 1)]
    clips[0][0, 2, 7] = 0
    path = write_stgcn(
        tmp_path, [(x - [0.5, 0.5, 0]) * [1, y_sign, 1] * (x[..., 2:] > 0) for x in clips], data
    )
    assert KineticsSkeleton(path).classes[1] == "class 1"
    (tmp_path / "label_name.txt").write_text("abseiling\r\nair drumming\r\n")
    dataset = KineticsSkeleton(path, split=None)
    assert dataset.classes[1] == "air drumming"
    for item, x in zip(dataset, clips, strict=True):
        np.testing.assert_allclose(item.x, x[..., :2], atol=1e-6)
        np.testing.assert_allclose(item.score, x[..., 2], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("ntu120-xsub", lambda at: write_pyskl(at / "a.pkl"), "it holds 60 classes"),
        ("ntu60-xsub", lambda at: write_pyskl(at / "a.pkl", other="xset"), "it holds 120 classes"),
        ("ntu60-xsub", lambda at: write_pyskl(at / "a.pkl", labels=[0, 1, 60]), "A060: its label is 60"),
        ("ntu60-xsub", lambda at: write_pyskl(at / "a.pkl", labels=[0, 1, -1]), "A060: its label is -1"),
        ("ntu60-xsub", lambda at: write_pyskl(at / "a.pkl", [x[0] for x in CLIPS]), "expected keypoints"),
        ("ntu60-xsub", lambda at: dump(at / "a.pkl", [1, 2]), "not a PYSKL or MMAction2 dataset"),
        ("ntu60-xsub", lambda at: write_ctrgcn(at / "a.npz", 120), "it holds 120 classes"),
        ("ntu60-xsub", lambda at: write_ctrgcn(at / "NTU60_CV.npz"), "those of xview, not xsub"),
        ("ntu60-xsub", lambda at: np.savez(at / "a.npz", x=[1]) or at, "it has no x_train"),
        ("ntu60-xview", write_stgcn, "those of xsub, not xview"),
        ("ntu60-xsub", lambda at: write_stgcn(at, data="data_bone"), "Bones and motion are computed"),
        ("ntu60-xsub", lambda at: write_stgcn(at).with_name("val_label.pkl").unlink() or at, "no such file"),
        ("ntu60-xsub", lambda at: dump(write_stgcn(at).with_name("val_label.pkl"), ([], [])), "0 labels for"),
        (
            "ntu60-xsub",
            lambda at: write_pyskl(at / "a.pkl") and write_ctrgcn(at / "b.npz").parent,
            "Give one",
        ),
        ("ntu60-xsub", lambda at: at / "absent.pkl", "no NTU RGB.D skeletons were found"),
        ("kinetics", write_stgcn, r"expected Kinetics as \[N, 3, T, 18, M\]"),
        ("kinetics", lambda at: write_pyskl(at / "a.pkl"), "holds another dataset"),
        ("kinetics", lambda at: write_ctrgcn(at / "a.npz"), "not Kinetics"),
        ("ucla", lambda at: write_ctrgcn(at / "a.npz"), "no Northwestern-UCLA files"),
    ],
)
def test_other_files_are_refused(tmp_path, name, write, cause):
    with pytest.raises(InputError, match=cause):
        load_splits(name, write(tmp_path))


def test_the_protocol_is_checked_when_the_file_is_already_processed(tmp_path):
    path = write_ctrgcn(tmp_path / "NTU60_CS.npz")
    NTURGBD(path)
    with pytest.raises(InputError, match="those of xsub, not xview"):
        NTURGBD(path, protocol="xview", split=None)


@pytest.mark.parametrize(
    "write", [lambda at: write_pyskl(at / "a.pkl"), lambda at: write_ctrgcn(at / "a.npz"), write_stgcn]
)
@pytest.mark.parametrize("size", [0, 40, 1000])
def test_cut_files_are_named(tmp_path, write, size):
    path = write(tmp_path)
    os.truncate(path, size)
    with pytest.raises(InputError, match=path.name):
        NTURGBD(path)


def test_no_file_runs_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.savez(tmp_path / "a.npz", x_train=np.array([[MakesAFolder()]]))
    labels = write_stgcn(tmp_path / "stgcn").with_name("train_label.pkl")
    for path in (tmp_path / "a.npz", dump(tmp_path / "a.pkl", MakesAFolder()), dump(labels, MakesAFolder())):
        with pytest.raises(InputError, match=path.name):
            NTURGBD(path)
    assert not (tmp_path / "ran").exists()
