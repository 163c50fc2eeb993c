"""NTU RGB+D ``.skeleton`` files, and the choice of actors that results on them rest on."""

import re

import numpy as np
import torch

from stc_geometric.data import SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.formats.format import Format, Request
from stc_geometric.io.formats.ntu_lines import CROWD, EXPECTED, JOINTS, walk
from stc_geometric.io.recording import Recording, clean
from stc_geometric.io.source import Source
from stc_geometric.skeleton import Skeleton

SHORT_TRACK = 11  # frames
NOISY_SPREAD = 0.8  # a frame is noisy if the body is wider than this share of its height
NOISY_SHARE = 0.69754
COMPILE_AFTER_BYTES = 2**24
_bytes_read = 0

# Frame count; then per pose its frame, its body's slot and its joints [P, 25, 3]
Poses = tuple[int, np.ndarray, np.ndarray, np.ndarray]
_START = re.compile(rb"\s*\d+[ \t]*[\r\n]\s*\d+[ \t]*[\r\n]")  # the counts of frames and of bodies


def _read(source: Source, _: Request) -> Recording:
    """Every frame and body, with one slot per body id."""
    content = source.content()
    count, frame, slot, joints = _scan(content)
    shape = (int(slot.max(initial=0)) + 1, count, JOINTS, 3)
    limits.check_shape(*shape, poses=len(joints))
    x = np.zeros(shape, np.float32)
    x[slot, frame] = clean(joints, None)[0]
    return Recording("ntu", x, None, Skeleton.named("ntu25")).knowing(fps=30.0, units="world", up=1)


def _scan(content: bytes) -> Poses:
    """Takes any spacing. Loading the compiled way takes seconds, which only a dataset's worth of files repays."""
    global _bytes_read
    _bytes_read += len(content)
    kernel = None
    if _bytes_read > COMPILE_AFTER_BYTES:
        from stc_geometric.io.formats import ntu_kernel

        kernel = ntu_kernel if ntu_kernel.AVAILABLE else None
    line_starts = kernel.line_starts if kernel else _line_starts
    starts = line_starts(content)
    if not content.endswith(b"\n") or np.frombuffer(content, np.uint8)[starts[:-1]].min() <= ord(" "):
        content = b"".join(line.strip() + b"\n" for line in content.splitlines() if line.strip())
        starts = line_starts(content)
    lines = len(starts) - 1

    def line(at: int) -> bytes:
        return content[starts[at] : starts[at + 1]]

    places = np.empty((lines // JOINTS + 1, 3), np.int64)
    fault, at, count, poses = (
        kernel.walk(content, starts, places) if kernel else walk(content, starts.data, places)
    )
    limits.check(count, limits.MAX_FRAMES, "frames")
    if fault == CROWD:
        limits.check(limits.MAX_PEOPLE + 1, limits.MAX_PEOPLE, "or more people")
    frame, slot, first = places[:poses].T
    cut = not fault and poses and len(line(first[-1] + JOINTS - 1).split()) < len(line(first[0]).split())
    if cut or (fault and at >= lines):
        raise InputError("it is cut short. Copy or unpack it again.")
    if fault:
        found = line(at)[:40].strip().decode(errors="replace")
        raise InputError(
            f"expected {EXPECTED[fault]} on line {at + 1}, found {found!r}. Copy or unpack it again."
        )
    joints = kernel.coordinates(content, starts, first) if kernel else None
    if joints is None:
        rows = [
            row for at in first.tolist() for row in content[starts[at] : starts[at + JOINTS] - 1].split(b"\n")
        ]
        try:
            joints = np.loadtxt(rows, usecols=(0, 1, 2), comments=None) if rows else np.zeros(0)
        except ValueError as error:
            raise InputError(
                f"a joint's line is damaged ({error!s:.100}). Copy or unpack it again."
            ) from None
    return count, frame, slot, joints.reshape(poses, JOINTS, 3)


def _line_starts(content: bytes) -> np.ndarray:
    return np.concatenate([[0], np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")) + 1])


def select_actors(data: SkeletonData) -> SkeletonData:
    """Reduces the bodies of an NTU clip to one or two actors, as SGN and CTR-GCN do.

    Frames without a body are dropped and each track's gaps closed. Tracks of 11 frames or fewer, and
    tracks that are mostly wider than tall (furniture), are removed while another remains. The track
    that moves most takes the first slot; each further one joins the first slot that is free at its time.

    Args:
        data: Every body of a clip, as :func:`~stc_geometric.io.read` returns it.

    Returns:
        A clip of one or two people, neither centred nor padded. It has no frames if nobody is in it.
    """
    x = data.x.numpy()
    present = np.asarray(x.reshape(*x.shape[:2], x.shape[2] * x.shape[3]).any(-1))
    bodies = np.flatnonzero(present.any(-1))
    if len(bodies) < 2:
        actors = x[bodies[0], present[bodies[0]]][None] if len(bodies) else x[:1, :0]
    else:
        position = np.cumsum(present.any(0)) - 1
        tracks = [(int(position[present[body].argmax()]), x[body, present[body]]) for body in bodies]
        actors = _fill_slots(_denoise(sorted(tracks, key=lambda track: track[0])), int(position[-1]) + 1)
    result = data.__copy__()
    result.x, result.score = torch.from_numpy(actors), None
    return result


Track = tuple[int, np.ndarray]  # first frame, joints [T, V, 3]


def _denoise(tracks: list[Track]) -> list[Track]:
    """The tracks worth keeping, the one that moves most first."""
    tracks = [track for track in tracks if len(track[1]) > SHORT_TRACK] or tracks
    kept: list[tuple[float, Track]] = []
    for index, track in enumerate(tracks):
        axes = np.ascontiguousarray(track[1].transpose(2, 1, 0))  # [3, V, T] reduces fastest
        width, height = np.ptp(axes[:2], axis=1)
        noisy = width > NOISY_SPREAD * height
        share = np.count_nonzero(noisy) / len(noisy)
        if share >= NOISY_SHARE and len(kept) + len(tracks) - index > 1:
            continue
        motion = _motion(axes)
        kept.append((min(motion, _motion(axes[..., ~noisy])) if 0 < share < 1 else motion, track))
    return [track for _, track in sorted(kept, key=lambda entry: -entry[0])]


def _motion(axes: np.ndarray) -> float:
    return float(axes.reshape(3, -1).var(axis=1).sum())


def _fill_slots(tracks: list[Track], frames: int) -> np.ndarray:
    actors = np.zeros((2, frames, *tracks[0][1].shape[1:]), np.float32)
    used = np.zeros(frames, bool)
    spans: dict[int, tuple[int, int]] = {}
    for start, joints in tracks:
        end = start + len(joints) - 1
        for slot in (0, 1):
            low, high = spans.get(slot, (start, start))
            if min(high, end) - max(low, start) <= 0:
                actors[slot, start : end + 1], used[start : end + 1] = joints, True
                spans[slot] = min(low, start), max(high, end)
                break
    return actors[: len(spans)] if used.all() else actors[: len(spans), used]


FORMAT = Format(
    "ntu",
    [".skeleton"],
    lambda source: source.suffix == ".skeleton" or _START.match(source.head),
    _read,
    actors=select_actors,
)
