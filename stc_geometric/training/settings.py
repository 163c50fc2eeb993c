"""What a user chooses about a run. Each field is an option of `stc train`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from stc_geometric.errors import InputError

DatasetName = Literal[
    "folder", "ucla", "sbu", "ntu60-xsub", "ntu60-xview", "ntu120-xsub", "ntu120-xset", "kinetics", "demo"
]
Precision = Literal["auto", "float32", "bfloat16", "32", "32-true", "bf16", "bf16-mixed"]
Switch = Annotated[bool | None, tyro.conf.DisallowNone]


@dataclass(frozen=True)
class Settings:
    """Train a model, test it and save the run.

    Args:
        dataset: A benchmark, or `folder` for your own clips in a folder per class.
        data: The dataset's folder, or a PYSKL, MMAction2, CTR-GCN or st-gcn dataset file.
        out: The run folder to write.
        model: The network.
        variant: A row of the papers' ablations, such as B, straight, kernel5, uniform or tcn.
        stream: Whether the network sees joint positions or bone vectors.
        sigma: STC-Net's graph kernels have dilations 2 sigma + 1 and 2 sigma + 2.
        knn: How STC-Net's curves find their neighbours.
        recipe: `fast` is ours, `paper` is that of the model's paper, and `released` is ST-GCN's released schedule.
        epochs: Overrides the recipe.
        batch_size: Overrides the recipe. It is shared between all processes.
        learning_rate: Overrides the recipe.
        width: Overrides the recipe: the channels of the first blocks.
        frames: Overrides the recipe: the length that clips are brought to.
        people: The most people per clip. By default, enough for three clips in four of every class, up to 4.
        mirror: Also train on mirror images. The fast recipe does so on the benchmarks only, since it would swap
            classes such as "left hand" and "right hand".
        align: Turn 3D clips to face one way (fast recipe). By default it does, unless a folder's classes
            face different ways.
        seed: Seeds the weights, the order of the clips and their augmentation.
        init: A run whose architecture and weights to start from.
        skeleton: The layout of a folder's clips: a name, such as coco17, or a JSON file.
        test_fraction: The share of a folder to hold out, if it has no test split.
        group: A regular expression whose match in a clip's path names its subject or video. No group is split.
        fold: Test on this fold, from 1, of SBU or a folder.
        folds: The number of folds of a folder.
        split_seed: Seeds the choice of a folder's test clips.
        resume: Continue an interrupted run. It starts a new run and leaves a finished one as it is.
        device: auto, cpu, cuda or cuda:N.
        precision: The arithmetic of training. `auto` is bfloat16 where that is faster. Testing is in float32.
        compile: Use torch.compile, for long runs on a GPU. It needs a C compiler, and takes minutes to start.
    """

    dataset: tyro.conf.Positional[DatasetName]
    data: Path
    out: Path
    model: Literal["stcnet", "stgcn"] = "stcnet"
    variant: str | None = None
    stream: Literal["joint", "bone"] = "joint"
    sigma: int = 0
    knn: Literal["dense", "torch_cluster"] = "dense"
    recipe: Literal["fast", "paper", "released"] = "fast"
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    width: int | None = None
    frames: int | None = None
    people: int | None = None
    mirror: Switch = None
    align: Switch = None
    seed: int = 0
    init: Path | None = None
    skeleton: str | None = None
    test_fraction: float = 0.2
    group: str | None = None
    fold: int | None = None
    folds: int = 5
    split_seed: int = 0
    resume: tyro.conf.FlagCreatePairsOff[bool] = False
    device: str = "auto"
    precision: Precision = "auto"
    compile: tyro.conf.FlagCreatePairsOff[bool] = False

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate", "width", "frames", "people"):
            value = getattr(self, name)
            if value is not None and not 0 < value < float("inf"):
                raise InputError(f"--{name.replace('_', '-')} must be above 0, received {value}.")
        for name in ("seed", "split_seed"):
            if not 0 <= getattr(self, name) < 2**63:
                raise InputError(f"--{name.replace('_', '-')} must be from 0 to 2**63 - 1.")
        if self.model == "stgcn" and (self.sigma or self.knn != "dense"):
            raise InputError("--sigma and --knn belong to STC-Net, not to --model stgcn.")
        if self.model == "stcnet" and self.recipe == "released":
            raise InputError("STC-Net has no released recipe. Use --recipe paper, or --model stgcn.")
