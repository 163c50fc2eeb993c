"""How another library prepared clips for a checkpoint: from its config, its habits, or the weights themselves."""

from dataclasses import dataclass, field
from typing import Any, Literal

from torch import Tensor

from stc_geometric import transforms as T
from stc_geometric.errors import InputError
from stc_geometric.models.checkpoints import Checkpoint
from stc_geometric.models.configs import Config, lookup
from stc_geometric.skeleton import Skeleton, parents
from stc_geometric.transforms import peers

Steps = list[T.ClipTransform]
Space = Literal["3d", "picture", "fractions", "box", "raw"]

IN_DEPTH = ("ntu25", "ucla20")
IN_PICTURE = ("coco17", "openpose18")
_LAYOUTS = {"nturgb+d": "ntu25", "coco": "coco17", "openpose": "openpose18", "handmp": "hand21"}
_STREAMS = dict(zip(("j", "b", "jm", "bm"), peers.STREAMS, strict=True))
_PIPELINES = (("test_dataloader", "dataset", "pipeline"), ("data", "test", "pipeline"), ("test_pipeline",))
_PLUMBING = ("DecompressPose", "PoseDecode", "Collect", "ToTensor", "PackActionInputs")


@dataclass
class Preparation:
    """A library's steps from a clip to its network's input.

    Args:
        layout: The skeleton whose bones it takes.
        sample: The step that fixes the number of frames.
        space: What it does to coordinates. ``"auto"`` is PYSKL's: ``"box"`` for pixels, and else nothing.
        streams: What the network takes, if a config says.
        select: The steps that fill the person slots.
        repeat: Whether a lone person fills every slot.
        align: The steps for ``"3d"``.
        edges: Where ``"picture"`` puts the picture's edges.
        threshold: The score up to which a joint of a picture is put at the origin, if any is.
        sample_first: Whether frames are sampled before streams are taken.
    """

    layout: Skeleton
    sample: Any
    space: Space | Literal["auto"] | None = None
    streams: tuple[str, ...] | None = None
    select: Steps = field(default_factory=lambda: [T.SelectPeople(2)])
    repeat: bool = False
    align: Steps = field(default_factory=list)
    edges: tuple[float, float] = (-1.0, 1.0)
    threshold: float | None = 0.0
    sample_first: bool = False

    def is_scored(self, channels: int) -> bool:
        """Whether the last of a stream's channels is a score."""
        in_picture = self.layout.name in IN_PICTURE if self.space == "raw" else self.space != "3d"
        return channels == 3 and in_picture

    def pipeline(self, channels: int, image_size: tuple[int, int] | None) -> T.Pipeline:
        """The same steps as our transforms, for streams of so many channels each."""
        scored, steps = self.is_scored(channels), list(self.select)
        if self.space == "3d":
            steps += self.align
        elif self.space == "box":
            steps.append(T.MinMaxScale())
        elif self.space != "raw":
            low, high = self.edges if self.space == "picture" else (0.0, 1.0)
            moved = self.threshold is None or not scored  # without a score, nothing tells what is missing
            steps.append(peers.NormalizePicture(image_size, low, high, self.threshold or 0.0, moved))
        if scored:
            steps.append(T.AppendScore())
        if self.repeat:
            steps.append(peers.RepeatPerson())
        streams = self.streams or ("joint",)
        tree = _bone_parents(self.layout) if any("bone" in stream for stream in streams) else ()
        # PYSKL averages the third channel of a hand's bones whatever it holds, and never that of its motion.
        hand = self.layout.name == "hand21" and channels == 3
        last = [peers.PeerStreams(streams, tree, scored or hand, scored and not hand), self.sample]
        return T.Pipeline([*steps, peers.WholeFrames(), *(reversed(last) if self.sample_first else last)])


def _bone_parents(layout: Skeleton) -> tuple[int, ...]:
    """The peers root their 2D bones at the nose, and on COCO they join the hips to it too."""
    if layout.name in IN_PICTURE:
        hips = (11, 12) if layout.name == "coco17" else ()
        layout = Skeleton(layout.joints, [(j, 0 if j in hips else parent) for j, parent in layout.edges], 0)
    return tuple(parents(layout))


def find_preparation(checkpoint: Checkpoint, layout: Skeleton, arguments: dict[str, Any]) -> Preparation:
    """What the checkpoint's config says, or else what its library usually does for such a network."""
    if checkpoint.peer == "st-gcn":
        return _released_stgcn(layout)
    if checkpoint.peer == "ctr-gcn":
        return _released_ctrgcn(checkpoint.config, layout, arguments)
    found = Preparation(layout, T.SampleFrames(100, loop=True))
    found.threshold = 0.01 if checkpoint.peer == "pyskl" else None
    _normalize_3d(found, checkpoint.peer)
    if checkpoint.config is not None:
        _follow_config(found, checkpoint.config, checkpoint.peer)
    elif layout.name == "hand21" and checkpoint.peer == "pyskl":  # as in its gesture demo
        found.space, found.sample, found.select = "auto", T.SampleFrames(10, loop=True), [T.SelectPeople(1)]
    else:
        flat = layout.name in IN_PICTURE or arguments["in_channels"] == 2
        found.space = "picture" if flat else "3d" if layout.name == "ntu25" else None
        if "slots" in arguments:
            found.select = [T.SelectPeople(arguments["slots"])]
    if found.select == [T.SelectPeople(2)]:
        found.align.insert(0, T.FollowMainPerson())
    return found


def _released_stgcn(layout: Skeleton) -> Preparation:
    found = Preparation(
        layout, T.PadFrames(300), "raw" if layout.name in IN_DEPTH else None, edges=(-0.5, 0.5)
    )
    if layout.name in IN_PICTURE:
        found.space, found.select = "picture", [peers.RankPeople(2)]
    return found


def _released_ctrgcn(config: Config | None, layout: Skeleton, arguments: dict[str, Any]) -> Preparation:
    feeder = lookup(config, "test_feeder_args") or {}
    if config is not None and not feeder:
        raise InputError("the config has no test_feeder_args, so it is not CTR-GCN's.")
    name, data = str(lookup(config, "feeder") or layout.name), str(feeder.get("data_path", ""))
    found = Preparation(
        layout, T.SampleFrames(52), select=[T.SelectPeople(arguments["slots"])], sample_first=True
    )
    if "ucla" in name:
        found.space, found.align = "3d", [T.MinMaxScale()]
        bone, motion = "bone" in data, "motion" in data
    else:
        found.space, found.align = (
            "3d" if layout.name == "ntu25" else None,
            [peers.CloseGaps(), T.Center(joint=1)],
        )
        found.sample = T.Resample(feeder.get("window_size", 64), crop=feeder.get("p_interval", [0.95])[0])
        found.repeat = arguments["num_classes"] == 120 and layout.name == "ntu25"
        bone, motion = bool(feeder.get("bone")), bool(feeder.get("vel"))
    found.streams = (peers.STREAMS[bone + 2 * motion],) if feeder else None
    return found


def _follow_config(found: Preparation, config: Config, peer: str) -> None:
    pipeline = next(filter(None, (lookup(config, *keys) for keys in _PIPELINES)), None)
    if pipeline is None:
        raise InputError(
            "the config has no test pipeline. If it inherits one, keep the files of its _base_ beside it."
        )
    found.space, found.streams, sampled = "raw", ("joint",), False
    for step in pipeline:
        options = dict(step)
        kind = options.pop("type")
        if kind in _PLUMBING:
            continue
        if kind not in _READERS:
            raise InputError(
                f"the config's test pipeline has the step {kind!r:.80}, which has no counterpart here. "
                "Give --config a copy without it, or load the network alone with from_checkpoint."
            )
        try:
            _READERS[kind](found, peer, **options)
        except TypeError:
            raise InputError(
                f"the config gives {kind} options that have no counterpart here: {options!r:.200}."
            ) from None
        found.sample_first |= sampled and kind == "GenSkeFeat"
        sampled |= _READERS[kind] in (_sample, _pad)
    if not sampled:
        raise InputError("the config's test pipeline neither samples nor pads the frames.")


def _normalize_3d(
    found: Preparation,
    peer: str,
    zaxis: tuple[int, int] = (0, 1),
    xaxis: tuple[int, int] = (8, 4),
    align_spine: bool = True,
    align_shoulder: bool = True,
    align_center: bool = True,
) -> None:
    joints = found.layout.num_joints
    steps = [
        (True, peers.CloseGaps()),
        (align_center, T.Center(joint=1 if joints == 25 else joints - 1)),
        (align_spine, T.AlignAxes(zaxis[0], zaxis[1], axis=2)),
        (align_spine if peer == "pyskl" else align_shoulder, T.AlignAxes(xaxis[1], xaxis[0], axis=0)),
    ]
    found.space, found.align = "3d", [step for wanted, step in steps if wanted]


def _normalize_2d(
    found: Preparation, peer: str, img_shape: Any = None, threshold: float | None = None, mode: str = "fix"
) -> None:
    """``img_shape`` stood in for training clips without a size. It says nothing of the clips to come."""
    found.space = "auto" if mode == "auto" else "picture"
    if threshold is not None:
        found.threshold = float(threshold)


def _features(
    found: Preparation, peer: str, dataset: str = "nturgb+d", feats: tuple[str, ...] = ("j",)
) -> None:
    found.streams = tuple(_STREAMS[name] for name in feats)
    named = Skeleton.named(_LAYOUTS[dataset]) if dataset in _LAYOUTS else found.layout
    if named.num_joints == found.layout.num_joints:
        found.layout = named


def _sample(
    found: Preparation, peer: str, clip_len: int, num_clips: int = 1, test_mode: bool = True, seed: int = 0
) -> None:
    found.sample = T.SampleFrames(clip_len, loop=True)


def _pad(found: Preparation, peer: str, length: int, mode: str = "loop") -> None:
    found.sample = T.PadFrames(length) if mode == "zero" else T.SampleFrames(length, loop=True)


def _format(found: Preparation, peer: str, num_person: int = 2, mode: str = "zero") -> None:
    found.select = [T.SelectPeople(num_person)]
    found.repeat = mode == "loop" and peer == "mmaction2"  # PYSKL accepts that mode and pads with zeros


_READERS: dict[str, Any] = {
    "PreNormalize3D": _normalize_3d,
    "PreNormalize2D": _normalize_2d,
    "GenSkeFeat": _features,
    "UniformSample": _sample,
    "UniformSampleFrames": _sample,
    "UniformSampleDecode": _sample,
    "PadTo": _pad,
    "FormatGCNInput": _format,
}


def input_statistics(checkpoint: Checkpoint, joints: int, channels: int) -> tuple[Tensor, Tensor]:
    """The mean and the variance ``[V, 2]`` of x and y in training, as the input norm recorded them."""
    mean, variance = (
        checkpoint.take(f"data_bn.running_{name}").view(-1, joints, channels)[0, :, :2]
        for name in ("mean", "var")
    )
    return mean, variance


def apparent_stream(mean: Tensor, variance: Tensor, layout: Skeleton) -> str:
    """The stream that such statistics suggest. The root has no bone, and motion is small and has no mean."""
    still = variance < 1e-9
    small = variance.max() < 0.1 and mean.abs().max() < 0.01
    motion = small and (still | (mean.square() < 0.04 * variance)).all()
    roots = [joint for joint, parent in enumerate(_bone_parents(layout)) if joint == parent]
    return peers.STREAMS[bool(still[roots].all()) + 2 * bool(motion)]
