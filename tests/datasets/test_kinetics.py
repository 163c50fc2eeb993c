import numpy as np
import pytest
import torch

from stc_geometric.datasets import KineticsSkeleton, load_splits
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.io import read
from tests.datasets.samples import zipped
from tests.io.writers import person, write_json, write_kinetics


def write_split(folder, split, clips):
    """clips maps a name to its label and each person's score."""
    labels = {}
    for name, (label, scores) in clips.items():
        x = np.array([person(5, 18, 2, seed=m, at=3 * m, motion=0.01) for m in range(len(scores))]) / 10 + 0.2
        score = np.ones((len(scores), 5, 18)) * np.reshape(scores, (-1, 1, 1))
        write_kinetics(folder / f"kinetics_{split}" / f"{name}.json", x.reshape(-1, 5, 18, 2), score)
        labels[name] = {"has_skeleton": bool(scores), "label": f"action {label}", "label_index": label}
    write_json(folder / f"kinetics_{split}_label.json", labels)


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "data" / "kinetics-skeleton"
    write_split(folder, "train", {"--a_b": (0, [0.5]), "crowd": (399, [0.5, 0.25, 0.75]), "nobody": (1, [])})
    write_split(folder, "val", {"v": (399, [0.5, 0.5])})
    return folder


def test_folders_and_zip(tmp_path, root):
    (tmp_path / "kinetics-skeleton.zip").write_bytes(zipped(root.parent))
    splits = load_splits("kinetics", root)
    train = splits.train
    assert (train.sample_ids, splits.test.sample_ids) == (["--a_b", "crowd"], ["v"])
    assert (train.num_classes, train.classes[399], train.channels, train.has_scores) == (
        400,
        "action 399",
        2,
        True,
    )
    assert torch.equal(train[0].x, read(root / "kinetics_train/--a_b.json").x)
    assert sorted(train[1].score.mean((1, 2)).tolist()) == [0.5, 0.75]
    assert KineticsSkeleton(tmp_path / "kinetics-skeleton.zip").fingerprint == train.fingerprint
    assert KineticsSkeleton(root, "val").fingerprint == splits.test.fingerprint


def test_mistakes_are_explained(tmp_path, root):
    with pytest.raises(MissingDataError, match="Download them"):
        KineticsSkeleton(tmp_path / "elsewhere")
    labels = root / "kinetics_val_label.json"
    for content, cause in [
        ({"v": {"has_skeleton": True, "label": "x", "label_index": 400}}, r"v\.json: its label is 400"),
        ({}, "no label for 1 clips, such as v"),
        ([1], "expected JSON"),
    ]:
        write_json(labels, content)
        with pytest.raises(InputError, match=cause):
            KineticsSkeleton(root)
    labels.unlink()
    with pytest.raises(MissingDataError, match=r"kinetics_val_label\.json is missing"):
        KineticsSkeleton(root)
