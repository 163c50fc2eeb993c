"""The pose file of a video: a NumPy archive with ``x``, ``score`` and, in ``stc_poses``, JSON about them."""

import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np
import orjson

from stc_geometric.errors import InputError, check_format_version
from stc_geometric.facts import Facts
from stc_geometric.files import atomic_path
from stc_geometric.io import limits
from stc_geometric.io.recording import Recording, clean
from stc_geometric.skeleton import Skeleton

FORMAT_VERSION = 1
SUFFIX = ".npz"
Source = Path | IO[bytes]


@dataclass(frozen=True)
class Poses:
    """What the estimator of that name found: ``x [M, T, V, C]`` in pixels, and ``score [M, T, V]``."""

    x: np.ndarray
    score: np.ndarray
    skeleton: Skeleton
    facts: Facts
    estimator: str

    def of(self, video: Path) -> Poses:
        """The same poses, with the name of their video."""
        name = video.stem.encode(errors="replace").decode()  # a name need not be valid UTF-8
        return replace(self, facts=replace(self.facts, video=name))

    def recording(self, format: str) -> Recording:
        recording = Recording(format, self.x, self.score, self.skeleton)
        recording.facts = self.facts
        return recording

    def save(self, path: Path) -> None:
        about = {
            "format_version": FORMAT_VERSION,
            "estimator": self.estimator,
            "facts": self.facts.to_dict(),
            "skeleton": self.skeleton.to_dict(),
        }
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez_compressed(file, stc_poses=orjson.dumps(about), x=self.x, score=self.score)

    @staticmethod
    def load(source: Source) -> Poses:
        about, x, score = _members(source, "stc_poses", "x", "score")
        fields = orjson.loads(about.item())
        check_format_version(Path("the pose file"), fields["format_version"], FORMAT_VERSION)
        skeleton = Skeleton.from_dict(fields["skeleton"])
        if (
            x.shape[2:] not in ((skeleton.num_joints, 2), (skeleton.num_joints, 3))
            or score.shape != x.shape[:3]
        ):
            raise InputError(
                f"its x, {list(x.shape)}, and score, {list(score.shape)}, do not fit its skeleton."
            )
        x, kept = clean(x, score)
        score = np.asarray(x.any(-1), np.float32) if kept is None else kept
        return Poses(x, score, skeleton, Facts.from_dict(fields["facts"]), fields["estimator"])


def is_pose_file(head: bytes) -> bool:
    """Whether a file that starts so is a zip archive whose first member is ours."""
    return head.startswith(b"PK\3\4") and head[30:].startswith(b"stc_poses.npy")


def read_pose_file(source: Source) -> Recording:
    """Reads what ``stc poses`` wrote."""
    return Poses.load(source).recording("poses")


def estimator_of(source: Source) -> str:
    """The name of a pose file's estimator, without reading its poses."""
    return str(orjson.loads(_members(source, "stc_poses")[0].item())["estimator"])


def _members(source: Source, *names: str) -> list[np.ndarray]:
    try:
        with zipfile.ZipFile(source) as archive:
            limits.check(sum(item.file_size for item in archive.infolist()), 8 * limits.MAX_VALUES, "bytes")
            return [np.lib.format.read_array(archive.open(f"{name}.npy")) for name in names]
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise InputError(f"it is damaged ({error}). Write it again with `stc poses`.") from None
