import json
import pickle

import pytest
import safetensors.torch
import torch

from stc_geometric import InputError, Recognizer, SkeletonData
from stc_geometric.inference import ModelFile


def rewritten(run, path, change):
    with safetensors.safe_open(run / "model.safetensors", "pt") as file:
        header = json.loads(file.metadata()["stc_geometric"])
    tensors = safetensors.torch.load_file(run / "model.safetensors")
    change(header, tensors)
    safetensors.torch.save_file(tensors, path, {"stc_geometric": json.dumps(header)})
    return path


def add_step(header, name, **values):
    header["members"][0]["preprocessing"].append({"name": name, **values})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header, _: header.update(format_version=99), "version is 99.*Upgrade"),
        (lambda header, _: header.pop("format_version"), "did not write it"),
        (lambda header, _: header["classes"].pop(), "5 classes for a network with 6"),
        (lambda header, _: header["members"][0]["config"].update(width=10**6), "above the limit"),
        (lambda header, _: add_step(header, "eval"), "'eval'"),
        (lambda header, _: add_step(header, "SelectPeople", people=10**9), "100 people"),
        (lambda header, _: add_step(header, "Resample", frames=10**9), "10,000 frames"),
        (lambda header, _: add_step(header, "Center", joint=99), "out of bounds"),
        (lambda header, _: add_step(header, "AppendScore"), "not fit"),
        (lambda header, _: header.update(members=[]), "no network"),
        (lambda _, tensors: tensors.pop("0.head.bias"), "head.bias"),
        (lambda _, tensors: tensors["0.head.bias"].fill_(torch.nan), "not finite"),
    ],
)
def test_a_bad_model_file_is_refused_by_name(run, tmp_path, change, cause):
    with pytest.raises(InputError, match=f"(?s)bad.safetensors: .*{cause}"):
        ModelFile.load(rewritten(run, tmp_path / "bad.safetensors", change))


def test_cut_empty_and_pickled_files_are_refused(run, tmp_path):
    for content in ((run / "model.safetensors").read_bytes()[:-9], b"", pickle.dumps({"a": 1})):
        (tmp_path / "model.safetensors").write_bytes(content)
        with pytest.raises(InputError, match="not a whole safetensors file"):
            Recognizer.load(tmp_path)


def test_loading_and_predicting_leave_the_random_numbers_alone(run):
    state = torch.get_rng_state()
    Recognizer.load(run).predict(torch.arange(1.0, 301).view(5, 20, 3))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_clip_of_another_shape_gets_expected_and_received(run):
    with pytest.raises(InputError, match=r"20 joints and 3 coordinates, received \[1, 3, 9, 20\]"):
        Recognizer.load(run).predict(torch.ones(3, 9, 20))


def test_a_2d_clip_for_a_3d_model_gets_a_remedy(run):
    with pytest.raises(InputError, match="trained on 3D poses"):
        Recognizer.load(run).predict(torch.ones(9, 20, 2))


def test_a_checkpoint_is_told_from_a_model(run):
    with pytest.raises(InputError, match=r"checkpoint\.safetensors: .*resume.*model\.safetensors"):
        Recognizer.load(run / "checkpoint.safetensors")


def test_a_model_without_confidences_takes_only_presence_from_them(run):
    recognizer, x = Recognizer.load(run), torch.randn(1, 9, 20, 3)
    scored = recognizer.predict(SkeletonData(x, torch.rand(1, 9, 20) + 0.01))
    assert torch.equal(scored.probabilities, recognizer.predict(x).probabilities)


def test_a_clip_in_another_layout_is_converted_by_name(run):
    recognizer, x = Recognizer.load(run), torch.randn(1, 9, 25, 3)
    same = recognizer.predict(x[:, :, [0, 1, 20, *range(3, 20)]]).probabilities
    assert torch.equal(recognizer.predict(SkeletonData(x, skeleton="ntu25")).probabilities, same)
    assert torch.equal(recognizer.predict(x, skeleton="ntu25").probabilities, same)
