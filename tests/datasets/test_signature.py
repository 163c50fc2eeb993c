"""Stale data is never served, and fresh data is not processed twice."""

import os
import threading
import types
from dataclasses import dataclass
from functools import partial

import pytest
import torch
from torch_geometric.transforms import BaseTransform, Compose

from stc_geometric.datasets import NorthwesternUCLA, SkeletonFolder
from stc_geometric.storage.keys import callables_signature
from tests.datasets.samples import write_all_sqe, write_clips
from tests.io.writers import write_ucla


def scale(data, factor):
    return data.update({"x": data.x * factor})


class Scale(BaseTransform):  # its repr does not show the factor
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, data):
        return scale(data, self.factor)


@dataclass
class DataclassScale:
    factor: float

    def __call__(self, data):
        return scale(data, self.factor)


def defined(source, **names):
    namespace = {"__name__": "script", "scale": scale, **names}
    exec(source, namespace)
    return namespace["f"]


def config(factor):
    module = types.ModuleType("config")
    module.FACTOR, module.config = factor, module
    return module


SCALES = {
    "constant": lambda n: defined(f"f = lambda data: scale(data, {n})"),
    "closure": lambda n: lambda data: scale(data, n),
    "default": lambda n: lambda data, n=n: scale(data, n),
    "global": lambda n: defined("f = lambda data: scale(data, N)", N=n),
    "helper": lambda n: defined(f"def g(k): return g(k - 1) if k else {n}\nf = lambda d: scale(d, g(1))"),
    "module": lambda n: defined("f = lambda data: scale(data, config.FACTOR)", config=config(n)),
    "method": lambda n: defined(f"class F:\n def __call__(self, data): return scale(data, {n})\nf = F()"),
    "partial": lambda n: partial(scale, factor=n),
    "object": lambda n: Compose([Scale(n)]),
    "tensor": lambda n: Scale(torch.tensor(n)),
    "dataclass": DataclassScale,
}


@pytest.mark.parametrize("make", SCALES.values(), ids=SCALES)
def test_a_changed_pre_transform_is_noticed(tmp_path, processed, make):
    root = write_clips(tmp_path, "a/0.json")
    plain = SkeletonFolder(root)[0].x
    for factor in (2, 3, 2):
        assert torch.equal(SkeletonFolder(root, pre_transform=make(factor))[0].x, plain * factor)
    assert len(processed) == 3


def test_a_changed_pre_filter_is_noticed(tmp_path):
    root = write_all_sqe(tmp_path)
    assert set(NorthwesternUCLA(root, pre_filter=lambda data: data.y == 0).labels.tolist()) == {0}
    assert set(NorthwesternUCLA(root, pre_filter=lambda data: data.y != 0).labels.tolist()) == {9}


def test_a_callable_that_cannot_be_identified_is_always_applied_anew(tmp_path):
    root = write_clips(tmp_path, "a/0.json")
    plain = SkeletonFolder(root)[0].x
    for factor in (2, 3):
        transform = Scale(factor)
        transform.lock = threading.Lock()
        assert callables_signature(transform) is None
        assert torch.equal(SkeletonFolder(root, pre_transform=transform)[0].x, plain * factor)


def test_changed_raw_files_are_noticed(tmp_path, processed):
    root = write_clips(tmp_path, "a/0.json", "b/0.json")
    path = write_ucla(root / "a/0.json", torch.full((2, 20, 3), 1.0))
    SkeletonFolder(root), SkeletonFolder(root)
    assert len(processed) == 1

    before = path.stat()
    write_ucla(path, torch.full((2, 20, 3), 2.0))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # the same size and time, as after `cp -p`
    assert SkeletonFolder(root)[0].x.mean() == 2
    path.rename(root / "b/1.json")
    assert SkeletonFolder(root).classes == ["b"]
    assert len(SkeletonFolder(write_clips(root, "b/2.json"))) == 3
    (root / "b/0.json").unlink()
    assert SkeletonFolder(root).sample_ids == ["b/1.json", "b/2.json"]
    assert SkeletonFolder(root, skeleton="sbu15").skeleton.name == "sbu15"
    SkeletonFolder(root, force_reload=True)
    assert len(processed) == 7 and len(list(root.glob(".stc_geometric/*.clips"))) == 2
