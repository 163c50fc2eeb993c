"""Making a run of another library's ST-GCN."""

from pathlib import Path

from stc_geometric import transforms as T
from stc_geometric.datasets.ntu_protocols import CLASSES as NTU_CLASSES
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.inference import Member, ModelFile
from stc_geometric.models import STGCN
from stc_geometric.progress import logger
from stc_geometric.skeleton import Skeleton
from stc_geometric.training.run import Run

PEER_FRAMES = 100  # what PYSKL and MMAction2 sample from a clip; st-gcn pads to 300


def import_checkpoint(
    checkpoint: PathLike,
    out: PathLike,
    skeleton: Skeleton | PathLike | None = None,
    classes: PathLike | None = None,
    stream: str = "joint",
    image_size: tuple[int, int] = (1920, 1080),
) -> ModelFile:
    """Saves an st-gcn, PYSKL or MMAction2 checkpoint as a run, with that library's preprocessing.

    Args:
        checkpoint: The weights. No code in the file is run.
        out: The run folder to write.
        skeleton: ``"ntu25"``, ``"openpose18"`` or ``"coco17"``. By default, the one that fits the weights.
        classes: A text file with a class name per line. By default NTU's, if their number fits, or else numbers.
        stream: ``"bone"`` for weights that were trained on bones. The file does not say.
        image_size: The width and height of the videos, for PYSKL's and MMAction2's 2D models.
    """
    model = STGCN.from_checkpoint(checkpoint, None if skeleton is None else Skeleton.resolve(skeleton))
    layout, channels = model.skeleton, model.config["in_channels"]
    if layout.name not in ("ntu25", "openpose18", "coco17") or channels not in (2, 3):
        raise InputError(
            f"{checkpoint}: the preprocessing of these libraries is known for ntu25, openpose18 and coco17 with 2 or "
            "3 channels only. In Python, STGCN.from_checkpoint loads the network alone."
        )
    in_depth = layout.name == "ntu25"
    steps = [T.SelectPeople(2), *_preprocessing(model.peer, in_depth, image_size)]
    if stream == "bone":
        steps.append(T.ToBones(_bone_tree(layout), mean_score=True))
    if has_scores := not in_depth and channels == 3:
        steps.append(T.AppendScore())
    names = _class_names(classes, model.config["num_classes"], layout)
    file = ModelFile(
        [Member(model, T.Pipeline(steps))], layout, names, channels - has_scores, has_scores, PEER_FRAMES
    )
    run = Run(out)
    with run.claim():
        run.write_record(
            {"imported": str(Path(checkpoint).resolve()), "peer": model.peer, "network": model.config}
        )
        file.save(run.model)
    logger.info(
        f"Imported {model.peer} weights for {layout.name}, {stream} stream, {len(names)} classes. Like its source, "
        f"the model averages over empty person slots too. "
        f"Preprocessing: {', '.join(type(step).__name__ for step in steps)}."
    )
    return file


def _preprocessing(peer: str | None, in_depth: bool, image_size: tuple[int, int]) -> list[T.ClipTransform]:
    if peer == "st-gcn":
        return [T.PadFrames(300)] if in_depth else [T.Affine((1, 1), (-0.5, -0.5)), T.PadFrames(300)]
    sample = T.SampleFrames(PEER_FRAMES, loop=True)
    if in_depth:
        upright = [T.AlignAxes(0, 1, axis=2), T.AlignAxes(4, 8, axis=0)]
        return [T.FollowMainPerson(), T.Center(joint=1), *upright, sample]
    if min(image_size) < 1:
        raise InputError(f"expected an image size in pixels, received {image_size}.")
    return [T.Affine((2 / image_size[0], 2 / image_size[1]), (-1, -1)), sample]


def _bone_tree(layout: Skeleton) -> Skeleton:
    """The peers root their 2D bones at the nose, and on COCO they join the hips to it too."""
    if layout.name == "ntu25":
        return layout
    hips = (11, 12) if layout.name == "coco17" else ()
    return Skeleton(
        layout.joints, [(joint, 0 if joint in hips else parent) for joint, parent in layout.edges], 0
    )


def _class_names(path: PathLike | None, count: int, layout: Skeleton) -> list[str]:
    if path is None:
        if count in (60, 120) and layout.name != "openpose18":
            logger.info(f"Naming the {count} classes as NTU RGB+D does. --classes FILE gives other names.")
            return list(NTU_CLASSES[:count])
        return [f"class {label}" for label in range(count)]
    try:
        names = [
            line.strip() for line in Path(path).read_text(encoding="utf-8-sig").splitlines() if line.strip()
        ]
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    if len(names) != count or len(set(names)) != count:
        raise InputError(
            f"{path}: expected {count} distinct class names, one per line, found {len(set(names))}."
        )
    return names
