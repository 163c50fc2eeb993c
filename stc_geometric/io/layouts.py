"""Telling a file's layout from its joint names or joint count."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.skeleton import LAYOUTS, Skeleton

_NUMBERED = re.compile(
    r"(?:(?:pose|landmarks?|lm|l|keypoints?|kpt?|point|pt|p|joint|j)[ _.-]*){0,2}(\d{1,6})", re.I
)
_SIDES = {"l": "left", "r": "right", "left": "left", "right": "right"}


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """One spelling for ``LShoulder``, ``shoulder_l`` and ``PoseLandmark.LEFT_SHOULDER``."""
    name = re.sub(r"(?i)^(pose|hand)landmark\.", "", name.strip())
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[LR])(?=[A-Z][a-z])", "_", name)
    words = [word for word in re.split(r"[\W_]+", spaced.casefold()) if word and word != "finger"]
    if len(words) > 1 and words[0] not in _SIDES and words[-1] in _SIDES:
        words.insert(0, words.pop())
    if len(words) > 1:
        words[0] = _SIDES.get(words[0], words[0])
    return "_".join(words) or name


def by_count(joints: int, *names: str) -> Skeleton | None:
    """The one of a format's layouts that has this many joints; the first for a file with no pose."""
    layouts = (_whole_body(name) if name in _WHOLE_BODY else Skeleton.named(name) for name in names)
    return next((layout for layout in layouts if joints in (0, layout.num_joints)), None)


def by_names(names: Sequence[str], edges: Iterable[Sequence[int]] = ()) -> tuple[Skeleton, list[int]]:
    """The skeleton of a file that names its joints, and the file's index of each of its joints.

    The joints of a built-in layout, in any order, give that layout. Any others keep their order.
    """
    limits.check(len(names), limits.MAX_JOINTS, "joints")
    position = {plain_name(name): index for index, name in enumerate(names)}
    for name, layout in LAYOUTS.items():
        if len(names) == len(layout.joints) and position.keys() == set(layout.joints):
            return Skeleton.named(name), [position[joint] for joint in layout.joints]
    edges = list(edges) or _known_edges(position, len(names))
    mirror = [
        (index, position[other])
        for joint, index in position.items()
        if joint.startswith("left_") and (other := "right_" + joint.removeprefix("left_")) in position
    ]
    return Skeleton(names, edges, mirror=mirror), list(range(len(names)))


def _known_edges(position: dict[str, int], joints: int) -> list[tuple[int, int]]:
    """Where a script kept only some of MediaPipe's or COCO's joints, each joins its nearest kept ancestor."""
    for names, parents in (LAYOUTS["coco17"], LAYOUTS["mediapipe33"]):
        if len(position) == joints and position.keys() <= set(names):
            above: dict[str, str | None] = {}
            for joint in position:
                parent = parents[names.index(joint)]
                while parent >= 0 and names[parent] not in position:
                    parent = parents[parent]
                above[joint] = names[parent] if parent >= 0 else None
            roots = [joint for joint, parent in above.items() if parent is None]
            return [(position[j], position[above[j] or roots[0]]) for j in position if j != roots[0]]
    return []


def by_labels(labels: Sequence[str]) -> tuple[Skeleton | None, list[int]]:
    """As :func:`by_names`, for a script's labels, which may be numbers such as ``L7`` or ``landmark_7``."""
    found = [int(match[1]) for label in labels if (match := _NUMBERED.fullmatch(label))]
    if len(found) < len(labels):
        return by_names(labels)
    if len(set(found)) < len(found):
        raise InputError(f"joint {Counter(found).most_common(1)[0][0]} is there twice. Remove one.")
    complete = min(found) <= 1 and max(found) - min(found) == len(found) - 1
    skeleton = by_count(len(found), "mediapipe33", "hand21") if complete else None
    return skeleton, sorted(range(len(found)), key=found.__getitem__)


# The body layout that each starts with, and the foot joints that follow it
_WHOLE_BODY = {"wholebody133": ("coco17", "big_toe small_toe heel"), "halpe136": ("halpe26", "")}


@cache
def _whole_body(name: str) -> Skeleton:
    """A body, 68 face points and two hands, as one tree."""
    body, hand = Skeleton.named(_WHOLE_BODY[name][0]), Skeleton.named("hand21")
    joints, edges = list(body.joints), list(body.edges)

    def attach(joint: str, parent: str) -> None:
        edges.append((len(joints), joints.index(parent)))
        joints.append(joint)

    for side in ("left", "right"):
        for part in _WHOLE_BODY[name][1].split():
            attach(f"{side}_{part}", f"{side}_ankle")
    for point in range(68):
        attach(f"face_{point}", "nose")
    for side in ("left", "right"):
        attach(f"{side}_hand_wrist", f"{side}_wrist")
        for joint, parent in hand.edges:
            attach(f"{side}_hand_{hand.joints[joint]}", f"{side}_hand_{hand.joints[parent]}")
    return Skeleton(joints, edges, body.center, by_names(joints)[0].mirror)


def without_face(skeleton: Skeleton) -> Skeleton:
    """MediaPipe Holistic's body and hands, which its 468 face points would drown. Any other layout as it is."""
    smaller = {"holistic543": "holistic75", "holistic501": "mediapipe33"}.get(skeleton.name or "")
    return Skeleton.named(smaller) if smaller else skeleton
