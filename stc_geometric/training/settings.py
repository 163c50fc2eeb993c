"""What a user chooses about a run. Each field is an option of `stc train`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from stc_geometric.datasets import DATASETS
from stc_geometric.errors import InputError, check_types
from stc_geometric.reading import Reading
from stc_geometric.recipes import Optimiser, Preprocessing, Recipe, check_ranges

Precision = Literal["auto", "float32", "bfloat16", "32", "32-true", "bf16", "bf16-mixed"]
TRANSFORM_FIELDS = ("augment", "train_transforms", "test_transforms")


@dataclass(frozen=True)
class Settings:
    """Train a model, test it and save the run.

    Args:
        dataset: A benchmark, `folder` for your own labelled clips, or `recordings` for uncut ones with labelled frames.
        data: The dataset's folder, a table with a label column, or a PYSKL, MMAction2, CTR-GCN or st-gcn dataset file.
        out: The run folder to write.
        model: The network: stcnet, stgcn, stgcnpp, ctrgcn, or your own as package.module:Class. In Python, also the
            class. By default that of --init, or else stcnet.
        variant: A row of the papers' ablations, such as B, straight, kernel5, uniform or tcn.
        stream: Whether the network sees joint positions or bone vectors. By default as --init does, or else joints.
        sigma: STC-Net's graph kernels have dilations 2 sigma + 1 and 2 sigma + 2. By default 0.
        knn: How STC-Net's curves find their neighbours. By default dense.
        recipe: `fast` is ours, `paper` is that of the model's paper, and `released` is ST-GCN's released schedule.
            In Python, also a Recipe.
        epochs: Overrides the recipe, and stretches its schedule.
        batch_size: Overrides the recipe. It is shared between all processes.
        learning_rate: Overrides the recipe.
        width: Overrides the recipe: the channels of the first blocks.
        frames: Overrides the recipe: the length that clips are brought to.
        people: The most people per clip. By default, enough for three clips in four of every class, up to 4.
        mirror: Treat a clip and its mirror image alike. By default the fast recipe does, unless classes differ by side.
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
        tensorboard: Also log each epoch to the folder `tensorboard` in the run.
        preprocessing: Overrides the recipe: whose transforms to use.
        optimizer: Overrides the recipe.
        weight_decay: Overrides the recipe.
        warmup_epochs: Overrides the recipe: how long the learning rate rises.
        final_learning_rate: Overrides the recipe: where the cosine ends.
        milestones: Overrides the recipe: epochs after which the learning rate drops tenfold, in place of the cosine.
        repeats: Overrides the recipe: how often an epoch shows each clip.
        balance: Overrides the recipe: whether small classes are shown more often.
        label_smoothing: Overrides the recipe.
        dropout: Overrides the recipe.
        reading: What the files do not say about themselves.
        model_arguments: Further keyword arguments of the network, as JSON values.
        augment: Clip transforms to add to the recipe's in training.
        train_transforms: Clip transforms to use instead of the recipe's in training, from raw clips to the network.
        test_transforms: Those for testing and prediction, which go with them. The model file stores them, so they
            must be built-in ones.
    """

    dataset: str
    data: Path
    out: Path
    model: str | Callable[..., Any] | None = None
    variant: str | None = None
    stream: Literal["joint", "bone"] | None = None
    sigma: int | None = None
    knn: Literal["dense", "torch_cluster"] | None = None
    recipe: str | Recipe = "fast"
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    width: int | None = None
    frames: int | None = None
    people: int | None = None
    mirror: bool | None = None
    align: bool | None = None
    seed: int = 0
    init: Path | None = None
    skeleton: Any = None
    test_fraction: float = 0.2
    group: str | None = None
    fold: int | None = None
    folds: int = 5
    split_seed: int = 0
    resume: bool = False
    device: str = "auto"
    precision: Precision = "auto"
    compile: bool = False
    tensorboard: bool = False
    preprocessing: Preprocessing | None = None
    optimizer: Optimiser | None = None
    weight_decay: float | None = None
    warmup_epochs: float | None = None
    final_learning_rate: float | None = None
    milestones: tuple[float, ...] | None = None
    repeats: int | None = None
    balance: bool | None = None
    label_smoothing: float | None = None
    dropout: float | None = None
    reading: Reading = field(default_factory=Reading)
    model_arguments: Mapping[str, Any] = field(default_factory=dict, hash=False)
    augment: Sequence[Any] = ()
    train_transforms: Sequence[Any] | None = None
    test_transforms: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        for name in ("data", "out", "init"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, Path(value))
        for name in ("milestones", *TRANSFORM_FIELDS):
            value = getattr(self, name)
            if isinstance(steps := getattr(value, "steps", value), list | tuple):  # a Pipeline has steps
                object.__setattr__(self, name, tuple(steps))
        object.__setattr__(self, "device", str(self.device))
        check_types(self)
        check_types(self.reading)
        check_ranges(self.overrides)
        if self.dataset not in DATASETS:
            raise InputError(f"unknown dataset {self.dataset!r}. Choose one of: {', '.join(DATASETS)}.")
        for name in ("seed", "split_seed"):
            if not 0 <= getattr(self, name) < 2**63:
                raise InputError(f"--{name.replace('_', '-')} must be from 0 to 2**63 - 1.")
        if (self.train_transforms is None) != (self.test_transforms is None):
            raise InputError(
                "train_transforms and test_transforms go together. To add to the recipe's, set augment."
            )
        shaping = ("stream", "frames", "mirror", "align", "preprocessing")
        if self.train_transforms is not None and (
            idle := [n for n in shaping if getattr(self, n) is not None]
        ):
            raise InputError(
                f"train_transforms replace the recipe's, so {idle[0]} would do nothing. Leave it out."
            )

    @property
    def overrides(self) -> dict[str, Any]:
        """The fields of the recipe that are set here."""
        return {f.name: value for f in fields(Recipe) if (value := getattr(self, f.name)) is not None}
