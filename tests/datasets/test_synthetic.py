import pytest
import torch

from stc_geometric.datasets import SkeletonFolder, SyntheticActions, load_splits, write_synthetic_actions
from stc_geometric.errors import InputError
from tests.datasets.samples import write_clips


def test_the_demo_is_a_folder_of_actions_that_can_be_told_apart(tmp_path):
    splits = load_splits("demo", tmp_path)
    assert (len(splits.train), len(splits.test), splits.held_out) == (240, 90, False)
    assert load_splits("folder", tmp_path).test.fingerprint == splits.test.fingerprint

    def features(dataset):  # how far each joint rises and sinks
        heights = [clip.x[0, :, :, 1] - clip.x[0, 0, :, 1] for clip in dataset]
        return torch.stack([torch.cat([height.amax(0), height.amin(0)]) for height in heights])

    nearest = torch.cdist(features(splits.test), features(splits.train)).argmin(1)
    assert torch.equal(splits.train.labels[nearest], splits.test.labels)


def test_the_figure_stands_upright_and_keeps_its_bones(tmp_path):
    for clip in SyntheticActions(tmp_path, clips_per_class=1):
        first, second = clip.x[0][:, clip.edge_index].unbind(1)
        assert (first - second).norm(dim=-1).std(0).max() < 0.03
        head, foot = (clip.x[0, 0, clip.skeleton.joints.index(joint), 1] for joint in ("head", "left_foot"))
        assert 1.2 < head - foot < 2


def test_it_is_seeded_and_replaces_only_its_own_files(tmp_path, processed):
    first = SyntheticActions(tmp_path, clips_per_class=(2, 1))
    assert SyntheticActions(tmp_path, clips_per_class=(2, 1)).fingerprint == first.fingerprint
    assert len(processed) == 1
    other = SkeletonFolder(write_synthetic_actions(tmp_path, 1, seed=1))
    assert len(other) == 12 and not set(other.content_hashes) & set(first.content_hashes)
    with pytest.raises(InputError, match=r"other data, such as .*mine\.json"):
        write_synthetic_actions(write_clips(tmp_path, "train/wave/mine.json"), 1)


@pytest.mark.parametrize("name", ["synthetic_mine.json", "synthetic_train_bow_000.json"])
def test_a_users_file_is_not_taken_for_a_generated_one(tmp_path, name):
    path = write_clips(tmp_path, f"train/bow/{name}") / "train/bow" / name
    before = path.read_bytes()
    with pytest.raises(InputError, match="it holds other data"):
        write_synthetic_actions(tmp_path, 1)
    assert path.read_bytes() == before
