"""Generated actions of a stick figure, for trying the library without any download."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import orjson
from scipy.spatial.transform import Rotation

from stc_geometric.datasets.base import Filter, Transform
from stc_geometric.datasets.folder import SkeletonFolder
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike, atomic_path
from stc_geometric.skeleton import Skeleton
from stc_geometric.storage.locks import locked

# Each joint's parent and its offset from it in metres, at rest: x to the figure's left, y up, z forward.
_TRUNK = {
    "spine": ("hip_center", (0, 0.2, 0)),
    "shoulder_center": ("spine", (0, 0.3, 0)),
    "head": ("shoulder_center", (0, 0.22, 0.02)),
}
_LIMBS = {
    "shoulder": ("shoulder_center", (0.19, -0.05, 0)),
    "elbow": ("shoulder", (0.03, -0.28, 0)),
    "wrist": ("elbow", (0, -0.25, 0.02)),
    "hand": ("wrist", (0, -0.08, 0)),
    "hip": ("hip_center", (0.1, -0.06, 0)),
    "knee": ("hip", (0.01, -0.43, 0)),
    "ankle": ("knee", (0, -0.41, 0)),
    "foot": ("ankle", (0.01, -0.05, 0.13)),
}
_BONES = _TRUNK | {
    f"{side}_{joint}": (parent if parent.endswith("center") else f"{side}_{parent}", (sign * x, y, z))
    for side, sign in (("left", 1), ("right", -1))
    for joint, (parent, (x, y, z)) in _LIMBS.items()
}

# An action maps its effort (0 at rest, 1 at its height) and a quick beat (-1 to 1) to turns of joints about
# x, y and z in degrees. A turn of "shoulder" applies to both sides, mirrored; "lift" raises the figure.
_Pose = dict[str, tuple[np.ndarray | float, ...]]
_ACTIONS: dict[str, Callable[[np.ndarray, np.ndarray], _Pose]] = {
    "bow": lambda e, b: {"hip_center": (55 * e, 0, 0), "spine": (15 * e, 0, 0), "hip": (-55 * e, 0, 0)},
    "clap": lambda e, b: {"shoulder": (-50 * e, (18 * b - 12) * e, 0), "elbow": (-55 * e, 0, 0)},
    "jump": lambda e, b: {
        "shoulder": (0, 0, 140 * e),
        "hip": (0, 0, 18 * e),
        "lift": (0.3 * e * (1 + b) / 2,),
    },
    "kick": lambda e, b: {"right_hip": (-75 * e, 0, 0), "right_knee": (35 * e * (1 + b), 0, 0)},
    "squat": lambda e, b: {
        "hip_center": (25 * e, 0, 0),
        "hip": (-105 * e, 0, 0),
        "knee": (110 * e, 0, 0),
        "ankle": (-30 * e, 0, 0),
        "shoulder": (-90 * e, 0, 0),
    },
    "wave": lambda e, b: {"right_shoulder": (0, 0, -100 * e), "right_elbow": (0, 0, (30 * b - 60) * e)},
}


def _perform(action: str, rng: np.random.Generator) -> np.ndarray:
    """One clip as ``[T, 20, 3]`` in the ucla20 layout, seen from a camera at the origin."""
    time = np.linspace(0, 1, rng.integers(24, 57))
    progress = np.clip((time - rng.uniform(0, 0.15)) / rng.uniform(0.7, 0.85), 0, 1) ** rng.uniform(0.8, 1.25)
    effort = rng.uniform(0.8, 1.1) * np.clip(1.4 * np.sin(np.pi * progress) ** 2, 0, 1)
    pose = _ACTIONS[action](effort, np.sin(2 * np.pi * (rng.uniform(2, 4) * time + rng.random())))

    def turn(joint: str) -> np.ndarray:
        angles = np.zeros((len(time), 3))
        both = pose.get(joint.removeprefix("left_").removeprefix("right_"), ())
        for axis, angle in enumerate(pose.get(joint, both)):
            angles[:, axis] = -angle if axis and joint not in pose and joint.startswith("right_") else angle
        return Rotation.from_euler("xyz", angles + rng.normal(0, 2, 3), degrees=True).as_matrix()

    size = rng.uniform(0.8, 1.15)
    positions, turns = {"hip_center": np.zeros((len(time), 3))}, {"hip_center": turn("hip_center")}
    for joint, (parent, offset) in _BONES.items():
        positions[joint] = positions[parent] + turns[parent] @ (size * np.array(offset))
        turns[joint] = turns[parent] @ turn(joint)
    x = np.stack([positions[joint] for joint in Skeleton.named("ucla20").joints], axis=1)
    x -= positions["left_ankle"][:, None]  # the left foot stays on the floor
    x[..., 1] += np.reshape(pose.get("lift", (0,))[0], (-1, 1))
    facing = Rotation.from_euler("y", 180 + rng.uniform(-45, 45), degrees=True).as_matrix()
    place = rng.uniform((-1, -1.1, 2), (1, -0.7, 4))
    return np.round(x @ facing.T + place + rng.normal(0, rng.uniform(0.002, 0.01), x.shape), 4)


def _is_generated(path: Path) -> bool:
    """Whether a file bears a generated clip's name, both outside and inside."""
    if not re.fullmatch(rf"synthetic_(train|test)_({'|'.join(_ACTIONS)})_\d+\.json", path.name):
        return False
    with path.open("rb") as file:
        return file.read(200).startswith(b'{"file_name":"%s","skeletons":' % path.stem.encode())


def write_synthetic_actions(
    folder: PathLike, clips_per_class: int | tuple[int, int] = (40, 15), seed: int = 0
) -> Path:
    """Writes generated clips of six actions as ``folder/{train,test}/<class>/synthetic_*.json``.

    The files are in Northwestern-UCLA's format. Those of an earlier call are replaced; a folder that holds
    other files in ``train/`` or ``test/`` is refused.

    Args:
        folder: Where to write.
        clips_per_class: The number of training and of test clips, or one number for both.
        seed: Seeds the figures' size, place, direction, speed and noise.

    Returns:
        The folder.
    """
    folder = Path(folder).expanduser()
    counts = (clips_per_class, clips_per_class) if isinstance(clips_per_class, int) else clips_per_class
    files = {}
    for part, (split, count) in enumerate(zip(("train", "test"), counts, strict=True)):
        for label, action in enumerate(_ACTIONS):
            for number in range(count):
                x = _perform(action, np.random.default_rng([seed, part, label, number]))
                path = folder / split / action / f"synthetic_{split}_{action}_{number:03}.json"
                fields = {"file_name": path.stem, "skeletons": x.tolist(), "label": label + 1}
                files[path] = orjson.dumps(fields)

    def existing() -> list[Path]:
        paths = [path for split in ("train", "test") for path in folder.glob(f"{split}/**/[!.]*")]
        return sorted(path for path in paths if path.is_file())

    if foreign := [path for path in existing() if not _is_generated(path)]:
        raise InputError(f"{folder}: it holds other data, such as {foreign[0]}. Choose an empty folder.")
    if existing() != sorted(files) or any(path.read_bytes() != content for path, content in files.items()):
        with locked(folder / SkeletonFolder.processed_folder):
            for path in set(existing()) - set(files):
                path.unlink()
            for path, content in files.items():
                if not path.exists() or path.read_bytes() != content:
                    with atomic_path(path) as temporary:
                        temporary.write_bytes(content)
    return folder


class SyntheticActions(SkeletonFolder):
    """Six generated actions of a 3D figure: bow, clap, jump, kick, squat and wave. No real person is in them.

    Args:
        root: The folder that :func:`write_synthetic_actions` writes the clips to.
        split: ``"train"``, ``"test"``, or None for all clips.
        clips_per_class: The number of training and of test clips, or one number for both.
        seed: Seeds the clips.

    Example:
        >>> import tempfile
        >>> dataset = SyntheticActions(tempfile.mkdtemp(), clips_per_class=2)
        >>> len(dataset), dataset.skeleton.name, dataset.classes[dataset[0].y]
        (12, 'ucla20', 'bow')
    """

    def __init__(
        self,
        root: PathLike,
        split: str | None = "train",
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        pre_filter: Filter | None = None,
        force_reload: bool = False,
        log: bool = True,
        *,
        clips_per_class: int | tuple[int, int] = (40, 15),
        seed: int = 0,
    ) -> None:
        write_synthetic_actions(root, clips_per_class, seed)
        super().__init__(root, split, None, transform, pre_transform, pre_filter, force_reload, log)
