"""Telling a file's layout from its joint names or joint count."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.documents import NOT_UTF8
from stc_geometric.skeleton import LAYOUTS, Skeleton

_NUMBERED = re.compile(
    r"(?:(?:pose|hand|landmarks?|lmk?|l|keypoints?|kpts?|kp|k|point|pt|p|joint|j)[ _.-]*){0,2}(\d{1,6})", re.I
)
_SIDES = {"l": "left", "r": "right", "left": "left", "right": "right"}
# Spellings that letter case alone would tell apart, as in LSHOULDER, SHOULDERLEFT and SPINEBASE
_RUN_TOGETHER = {
    "".join(words): joint
    for layout in LAYOUTS.values()
    for joint in layout.joints
    for first, *rest in [joint.split("_")]
    for words in ([first, *rest], [first[0], *rest], [*rest, first])[: 3 if first in _SIDES else 1]
    if "".join(words) != "rear"
}
_PARTS = {
    "left_hand": "l(eft)?[ _.-]*hand|hands?[ _.-]*l(eft)?|lh",
    "right_hand": "r(ight)?[ _.-]*hand|hands?[ _.-]*r(ight)?|rh",
    "face": "face([ _.-]*mesh)?",
    "body": "pose|body",
}
_PART = re.compile(
    "(?:" + "|".join(f"(?P<{part}>{names})" for part, names in _PARTS.items()) + ")(?![a-z])[ _.-]*", re.I
)
_PART_JOINTS = {
    part: tuple(joint for joint in LAYOUTS["holistic543"].joints if joint.startswith(f"{part}_"))
    for part in _PARTS
} | {"body": LAYOUTS["mediapipe33"].joints}
MEDIAPIPE = ("mediapipe33", "hand21", "hands42", "holistic75", "holistic501", "holistic543")
_SHORT_HAND = re.compile(r"(?:(left|right|l|r)|(?:hand|h)[ _.-]?(\d)[ _.-])[ _.-]*(\w*\d)", re.I)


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
    return _RUN_TOGETHER.get("".join(words)) or "_".join(words) or name


def by_count(joints: int, *names: str) -> Skeleton | None:
    """The one of a format's layouts that has this many joints; the first for a file with no pose."""
    layouts = (_whole_body(name) if name in _WHOLE_BODY else Skeleton.named(name) for name in names)
    return next((layout for layout in layouts if joints in (0, layout.num_joints)), None)


def by_names(names: Sequence[str], edges: Iterable[Sequence[int]] = ()) -> tuple[Skeleton, list[int]]:
    """The skeleton of a file that names its joints, and the file's index of each of its joints.

    The joints of a built-in layout, in any order, give that layout. Any others keep their order.
    """
    limits.check(len(names), limits.MAX_JOINTS, "joints")
    if any("\ufffd" in name for name in names):
        raise InputError(NOT_UTF8)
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
    for names, parents in (LAYOUTS[name] for name in ("coco17", "holistic543", "hand21")):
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


@lru_cache(maxsize=16)
def by_labels(
    labels: tuple[str, ...], wanted: Skeleton | None = None
) -> tuple[Skeleton | None, list[int], bool]:
    """As :func:`by_names`, for a script's labels, which may be numbers such as ``L7`` or ``left_hand_7``.

    The index of a joint that the file lacks is -1. The last value says whether only the count told the layout.
    """
    if holistic := _by_parts(labels):
        return *holistic, False
    found = [int(match[1]) for label in labels if (match := _NUMBERED.fullmatch(label))]
    if len(found) < len(labels):
        return *by_names(labels), False
    if len(set(found)) < len(found):
        raise InputError(f"joint {Counter(found).most_common(1)[0][0]} is there twice. Remove one.")
    order = sorted(range(len(found)), key=found.__getitem__)
    if min(found) <= 1 and max(found) - min(found) == len(found) - 1:
        return by_count(len(found), *MEDIAPIPE), order, True
    if wanted and len(found) < wanted.num_joints > max(found):  # a script kept some of the layout's joints
        place = {number: index for index, number in enumerate(found)}
        return wanted, [place.get(joint, -1) for joint in range(wanted.num_joints)], False
    return None, order, False


def part_of(name: str) -> str | None:
    """The part of MediaPipe Holistic that a name such as ``leftHandLandmarks`` starts with."""
    match = _PART.match(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
    return match.lastgroup if match else None


def _by_parts(labels: Sequence[str]) -> tuple[Skeleton, list[int]] | None:
    """Joints that are named or numbered within the body, the face and each hand."""
    parts: dict[str, dict[str, int]] = defaultdict(dict)
    short = [None if _PART.match(label) else _SHORT_HAND.fullmatch(label) for label in labels]
    hands = sorted({(match[1] or match[2])[0].lower() for match in short if match})
    for index, (label, hand) in enumerate(zip(labels, short, strict=True)):
        if hand and len(hands) == 2:
            part, rest = ("left_hand", "right_hand")[hands.index((hand[1] or hand[2])[0].lower())], hand[3]
        elif match := _PART.match(label):
            part, rest = str(match.lastgroup), label[match.end() :]
        else:
            part, rest = "body", label
        parts[part][number[1] if (number := _NUMBERED.fullmatch(rest)) else plain_name(rest)] = index
    if parts.keys() == {"body"} and not all(_PART.match(label) for label in labels):
        return None
    place: dict[str, int] = {}
    for part, members in parts.items():
        names = _PART_JOINTS[part]
        counted = sorted(int(member) for member in members if member.isdecimal())
        first = int(counted == list(range(1, len(names) + 1)))
        if part == "body" and counted and (counted[-1] < 26 or len(parts) == 1):  # need not be MediaPipe's
            return None
        for member, index in members.items():
            if member.isdecimal() and int(member) - first < len(names):
                place[names[int(member) - first]] = index
            elif (name := member if part == "body" else f"{part}_{member}") in names:
                place[name] = index
            elif not (part == "face" and member.isdecimal()):  # the irises follow the mesh
                return None
    if any(len(parts.get(hand, ())) == 21 for hand in ("left_hand", "right_hand")):
        place = dict.fromkeys(_PART_JOINTS["left_hand"] + _PART_JOINTS["right_hand"], -1) | place
    kept = [joint for joint in LAYOUTS["holistic543"].joints if joint in place]
    skeleton, order = by_names(kept)
    return skeleton, [place[kept[index]] for index in order]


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
