import copy
import os
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from torch_geometric.data import InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import Compose

from stc_geometric.data import Clips, SkeletonData
from stc_geometric.datasets import Catalog, Entry, NorthwesternUCLA, SkeletonDataset, SkeletonFolder
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.io import read
from tests.datasets.samples import distinct, write_all_sqe, write_arrays, write_clips
from tests.io.writers import person


@pytest.fixture
def root(tmp_path):
    return write_all_sqe(tmp_path)


def first_frames(data):
    data.x = data.x[:, :3]
    return data


def test_items_are_what_read_gives(root):
    dataset = NorthwesternUCLA(root, "test")
    assert isinstance(dataset, InMemoryDataset)
    assert len(dataset) == dataset.len() == 4
    for item in dataset:
        clip = read(root / "all_sqe" / f"{item.sample_id}.json")
        assert torch.equal(item.x, clip.x) and torch.equal(item.edge_index, clip.edge_index)
        assert item.skeleton == clip.skeleton and item.score is None and item.y.shape == (1,)
    assert dataset.y.tolist() == [0, 0, 9, 9]
    assert (dataset.num_classes, dataset.channels, dataset.num_features) == (10, 3, 3)


def test_editing_an_item_leaves_the_dataset_alone(root):
    dataset = NorthwesternUCLA(root)
    before = dataset[0].clone()
    for tensor in (dataset[0].x, dataset[0].y, dataset[0].edge_index, dataset.labels, dataset.padded([0]).x):
        tensor += 1
    assert all(torch.equal(dataset[0][key], before[key]) for key in ("x", "y", "edge_index"))


def test_subsets_describe_their_own_clips(root):
    dataset = NorthwesternUCLA(root)
    shuffled = dataset.shuffle()
    subsets = [
        shuffled,
        shuffled[2:7][[3, 0]],
        dataset[dataset.labels == 9],
        shuffled.copy([1, 5]),
        dataset[:0],
    ]
    for subset in subsets:
        assert subset.sample_ids == [item.sample_id for item in subset]
        assert subset.labels.tolist() == [int(item.y) for item in subset]
        assert subset.frames.tolist() == [item.num_frames for item in subset]
        assert subset.people.tolist() == [1] * len(subset) and len(subset.content_hashes) == len(subset)
    assert len({subset.fingerprint for subset in subsets}) == len(subsets)
    assert torch.equal(subsets[1].padded([-1]).x[0], shuffled[2].x)
    with pytest.raises(IndexError):
        subsets[1].padded([2])


@pytest.mark.parametrize("channels", [3, 4])
def test_padded_equals_padding_the_items(tmp_path, channels):
    (tmp_path / "a").mkdir()
    rng = np.random.default_rng(0)
    for index in range(6):
        x = rng.uniform(0.1, 1, (rng.integers(1, 4), rng.integers(2, 9), 25, channels))
        x[..., 0] += 2 * np.arange(len(x))[:, None, None]  # people stand apart, unlike stacked clips
        x[rng.random(x.shape[:3]) < 0.2] = np.nan
        np.save(tmp_path / "a" / f"{index}.npy", x)
    dataset = SkeletonFolder(tmp_path, skeleton="ntu25").shuffle()
    assert dataset.has_scores == (channels == 4)
    expected = Clips.pad([read(tmp_path / dataset.sample_ids[index], "ntu25") for index in (4, 0, 4, 2)])
    for indices in ([4, 0, 4, 2], torch.tensor([4, 0, 4, 2])):
        torch.testing.assert_close(dataset.padded(indices), expected, rtol=0, atol=0)


@pytest.mark.parametrize("workers", [0, 1])
def test_data_loader(root, workers):
    dataset = NorthwesternUCLA(root, transform=first_frames)
    batches = list(DataLoader(dataset, batch_size=4, num_workers=workers))
    assert [batch.x.shape for batch in batches] == [(1, 3, 80, 3)] * 2
    assert batches[1].sample_id == dataset.sample_ids[4:]


def test_a_pickled_dataset_maps_the_same_file(tmp_path):
    (tmp_path / "a").mkdir()
    np.save(tmp_path / "a" / "long.npy", person(1000))
    dataset = SkeletonFolder(tmp_path, skeleton="ntu25")
    state = pickle.dumps(dataset)
    assert len(state) < 10_000
    assert torch.equal(pickle.loads(state)[0].x, copy.deepcopy(dataset)[0].x)

    np.save(tmp_path / "a" / "long.npy", person(5))
    SkeletonFolder(tmp_path, skeleton="ntu25")
    assert dataset[0].x[0].tolist() == person(1000).tolist()
    with pytest.raises(InputError, match="another job replaced it"):
        pickle.loads(state)


def test_pre_transform_and_pre_filter(root):
    def annotate(data):
        data.edge_index, data.energy, data.note = data.edge_index[:, :4], data.x.sum(), {"id": data.sample_id}
        return data

    options = {"pre_transform": Compose([first_frames, annotate]), "pre_filter": lambda data: data.y == 9}
    dataset = NorthwesternUCLA(root, **options)
    assert dataset.labels.tolist() == [9] * 4
    for item in dataset:
        assert item.x[0].tolist() == distinct(f"all_sqe/{item.sample_id}.json")[:3].tolist()
        assert item.energy == item.x.sum() and item.note == {"id": item.sample_id} and item.num_edges == 4
    assert dataset.fingerprint != NorthwesternUCLA(root)[4:].fingerprint


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pre_filter": lambda data: False}, "pre_filter kept no clip"),
        (
            {"pre_filter": lambda data: data.sample_id.endswith("3")},
            "none of its 4 clips belongs to the train",
        ),
        ({"pre_transform": lambda data: data.update({"x": data.x[0]})}, "Pass it as transform"),
        ({"pre_transform": lambda data: data.update({"y": data.y + 1})}, "label is 10"),
        ({"pre_transform": lambda data: data.update({"other": object()})}, "neither a tensor nor a JSON"),
        ({"split": "val"}, "split must be"),
    ],
)
def test_unusable_arguments_are_explained(root, options, message):
    with pytest.raises(InputError, match=message):
        NorthwesternUCLA(root, **options)


def test_fingerprint_follows_contents_not_places(tmp_path):
    first, second = (write_clips(tmp_path / name, "a/0.json", "b/0.json") for name in ("first", "second"))
    assert SkeletonFolder(first).fingerprint == SkeletonFolder(second).fingerprint
    (second / "a/0.json").write_bytes((second / "b/0.json").read_bytes())
    assert SkeletonFolder(first).fingerprint != SkeletonFolder(second).fingerprint


def test_pygs_attributes(root):
    dataset = NorthwesternUCLA(root, pre_transform=first_frames).shuffle()
    batch = next(iter(DataLoader(dataset, batch_size=len(dataset))))
    assert all(torch.equal(getattr(dataset, key), batch[key]) for key in ("x", "y", "edge_index"))
    assert dataset.sample_id == dataset.sample_ids and not hasattr(dataset, "edge_attr")
    assert len(dataset.raw_paths) == 12 and all(map(os.path.isfile, dataset.raw_paths))
    uneven = NorthwesternUCLA(root)
    assert uneven.x.shape == (1, uneven.frames.max(), 8 * 20, 3)
    assert (
        uneven.to("meta") is uneven
        and uneven[0].x.is_meta
        and uneven.y.is_meta
        and not uneven.cpu().x.is_meta
    )


def test_a_subclass_needs_two_hooks_and_keeps_its_facts(tmp_path):
    class Recordings(SkeletonDataset):
        def find_files(self):
            return sorted(map(str, self.path.glob("*.npy")))

        def list_clips(self, files, stack):
            loads = [partial(load, file, known) for file, known in zip(files, facts, strict=True)]
            return Catalog(["a"], [Entry(str(n), 0, files[n], loads[n], "train") for n in range(len(files))])

    def load(file, facts):
        return SkeletonData(torch.from_numpy(np.load(file))[None], skeleton="ntu25", facts=facts)

    facts = [Facts(fps, (640, 480), up=up, spans=((0, 2, "a"),)) for fps, up in ((10, 1), (60, 1), (25, 2))]
    write_arrays(tmp_path, {f"{n}.npy": person(4, seed=n) for n in range(3)})
    dataset = Recordings(tmp_path, "train")
    assert dataset.clip_facts == [clip.facts for clip in dataset] == facts
    assert dataset.facts == Facts(25, (640, 480), spans=((0, 2, "a"),)) and dataset[:2].facts.up == 1
