from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from stc_geometric import transforms as T
from stc_geometric.data import Clips
from stc_geometric.datasets import SkeletonFolder
from stc_geometric.models import present_slots
from stc_geometric.training import Settings, make_recipe
from stc_geometric.training.loop import expected_slots
from stc_geometric.training.preprocessing import make_pipelines
from stc_geometric.training.sampling import Sampler
from stc_geometric.training.survey import joint_radii, vertical_axis


@pytest.fixture(scope="module")
def clips(actions):
    return SkeletonFolder(actions, "train")


def settings(dataset, **options):
    return Settings(dataset, Path(), Path(), **options)


@pytest.mark.parametrize(("dataset", "batch"), [("ntu60-xsub", 64), ("kinetics", 64), ("ucla", 16)])
def test_the_paper_recipe_has_the_papers_numbers(clips, dataset, batch):
    recipe = make_recipe(settings(dataset, recipe="paper"), clips)
    optimizer = recipe.make_optimizer(torch.nn.Linear(2, 2))
    assert (recipe.epochs, recipe.batch_size, recipe.width) == (90, batch, 64)
    assert {"momentum": 0.9, "nesterov": True, "weight_decay": 4e-4}.items() <= optimizer.defaults.items()
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 85, eta_min=1e-4)
    for epoch in range(5, 91):
        assert recipe.learning_rate_at(epoch) == pytest.approx(cosine.get_last_lr()[0])
        optimizer.step()
        cosine.step()
    assert recipe.learning_rate_at(2.5) == pytest.approx(0.05)


def test_stgcn_has_the_papers_schedule_and_the_released_one(clips):
    paper, released = (
        make_recipe(settings("ntu60-xsub", model="stgcn", recipe=name), clips)
        for name in ("paper", "released")
    )
    assert [paper.learning_rate_at(e) for e in (0, 9.9, 10, 20)] == pytest.approx([1e-2, 1e-2, 1e-3, 1e-4])
    assert [released.learning_rate_at(e) for e in (0, 10, 49, 50)] == pytest.approx([0.1, 0.01, 0.01, 0.001])


def test_fewer_epochs_keep_the_shape_of_the_schedule(clips):
    full = make_recipe(settings("ucla", recipe="paper"), clips)
    short = make_recipe(settings("ucla", recipe="paper", epochs=3), clips)
    for share in (0.01, 0.3, 0.99):
        assert short.learning_rate_at(3 * share) == pytest.approx(full.learning_rate_at(90 * share))


@pytest.mark.parametrize(("options", "mirrored"), [({}, True), ({"mirror": False}, False)])
def test_a_folder_without_sided_classes_is_mirrored_unless_told_not_to(clips, options, mirrored):
    chosen = settings("folder", **options)
    steps = make_pipelines(chosen, make_recipe(chosen, clips), clips).train.steps
    assert any(isinstance(step, T.RandomMirror) for step in steps) == mirrored


def test_batches_are_full_and_small_classes_are_shown_more_often(clips):
    labels = torch.tensor([0] * 90 + [1] * 10 + [2])
    recipe = replace(make_recipe(settings("folder"), clips), repeats=1, batch_size=16)
    sampler = Sampler(labels, recipe, seed=0)
    epochs = torch.stack([sampler.epoch(number) for number in range(20)])
    assert epochs.shape[1:] == ((90 + 3 * 10 + 9) // 16, 16)
    assert len(epochs.unique()) == len(labels)
    assert not torch.equal(epochs[0], epochs[1])
    assert Sampler(labels[88:93], recipe, seed=0).epoch(0).shape == (1, 5)


def test_the_vertical_is_found_in_the_data(clips, tmp_path):
    assert vertical_axis(clips) == 1
    for index, clip in enumerate(clips[:4]):
        (tmp_path / "a").mkdir(exist_ok=True)
        np.save(tmp_path / "a" / f"{index}.npy", clip.x[..., [0, 2, 1]].numpy())
    assert vertical_axis(SkeletonFolder(tmp_path, skeleton="ucla20")) == 2


def test_clips_are_not_turned_where_direction_tells_classes_apart(clips, tmp_path):
    assert make_recipe(settings("folder"), clips).align
    for name, turn in (("towards", [1, 1, 1]), ("away", [-1, 1, -1])):
        (tmp_path / name).mkdir()
        for index, clip in enumerate(clips[:5]):
            np.save(tmp_path / name / f"{index}.npy", T.FaceForward("ucla20")(clip).x.numpy() * turn)
    directed = SkeletonFolder(tmp_path, skeleton="ucla20")
    assert not make_recipe(settings("folder"), directed).align
    assert make_recipe(settings("folder", align=True), directed).align


@pytest.mark.parametrize("recipe", ["fast", "paper"])
@pytest.mark.parametrize("dataset", ["ucla", "ntu60-xsub"])
def test_augmentation_never_reads_a_value_on_the_host(clips, dataset, recipe):
    chosen = settings(dataset, recipe=recipe, stream="bone")
    steps = make_pipelines(chosen, make_recipe(chosen, clips), clips).train
    assert steps.apply(clips.padded(range(4)).to("meta")).x.is_meta  # such tensors have no values to read


@pytest.mark.parametrize(("pairs", "people"), [((19, 20), 2), ((0, 1), 1)])
def test_a_rare_two_person_class_gets_two_slots_and_stray_people_do_not(tmp_path, pairs, people):
    for index in range(21):
        folder = tmp_path / ("rare" if index > 18 else "common")
        folder.mkdir(exist_ok=True)
        np.save(folder / f"{index}.npy", torch.rand(1 + (index in pairs), 5, 17, 2).numpy())
    assert make_recipe(settings("folder"), SkeletonFolder(tmp_path, skeleton="coco17")).people == people


def test_radii_are_mean_distances_from_the_centre_of_gravity(clips):
    frames = torch.cat([clip.x[0] for clip in clips])
    expected = (frames - frames.mean(1, keepdim=True)).norm(dim=-1).mean(0)
    assert joint_radii(clips) == pytest.approx(expected.tolist(), abs=1e-5)


def test_the_host_foresees_the_slots_that_the_device_will_fill():
    clips = Clips.of(torch.rand(30, 4, 3, 5, 2) * (torch.rand(30, 4, 1, 1, 1) < 0.4))
    assert torch.equal(expected_slots(clips, 2), present_slots(T.SelectPeople(2).apply(clips).x))
