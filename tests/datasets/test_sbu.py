import numpy as np
import pytest

from stc_geometric.datasets import SBUKinect, load_splits
from stc_geometric.errors import InputError, MissingDataError
from tests.datasets.samples import zipped
from tests.io.writers import person, write_sbu


def test_folds_from_folders_and_archives(tmp_path):
    for seed, name in enumerate(["s01s02/01/001", "s01s02/08/002", "s02s03/05/001"]):
        write_sbu(
            tmp_path / "raw" / name / "skeleton_pos.txt", [person(4, 15, seed=seed), person(4, 15, at=1)]
        )
    (tmp_path / "sbu.zip").write_bytes(zipped(tmp_path / "raw"))
    for root in (tmp_path / "raw", tmp_path / "sbu.zip"):
        test = SBUKinect(root, "test")
        assert [test.classes[label] for label in test.labels] == ["approaching", "punching"]
        assert SBUKinect(root, "test", fold=2).sample_ids == SBUKinect(root).sample_ids == ["s02s03/05/001"]


def test_mistakes_are_explained(tmp_path):
    with pytest.raises(MissingDataError, match="Obtain the dataset"):
        SBUKinect(tmp_path)
    with pytest.raises(InputError, match="numbered 1 to 5"):
        load_splits("sbu", tmp_path, fold=0)


def test_real_data(unpacked):
    folds = [load_splits("sbu", unpacked("sbu"), fold=fold) for fold in range(1, 6)]
    assert [len(fold.test) for fold in folds] == [55, 52, 56, 54, 65]
    assert len({name for fold in folds for name in fold.test.sample_ids}) == 282
    for fold in folds:
        assert not {name[:6] for name in fold.train.sample_ids} & {name[:6] for name in fold.test.sample_ids}
    everything = folds[0].train.with_split(None)
    assert np.bincount(everything.labels).tolist() == [42, 43, 40, 41, 18, 21, 39, 38]
    assert everything.frames.sum() == 6822 and set(everything.people.tolist()) == {2}
