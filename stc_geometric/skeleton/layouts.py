"""Joint names and trees of the named layouts. Left and right are the subject's own."""

from typing import NamedTuple


class Layout(NamedTuple):
    """Joint names in file order, and each joint's parent (-1 for the centre)."""

    joints: tuple[str, ...]
    parents: tuple[int, ...]


def _layout(joints: str, parents: str) -> Layout:
    return Layout(tuple(joints.split()), tuple(map(int, parents.split())))


def _limbs(parts: str, sides: str = "left right") -> str:
    """All parts of one side, then all of the other."""
    return " ".join(f"{side}_{part}" for side in sides.split() for part in parts.split())


def _pairs(parts: str, sides: str = "left right") -> str:
    """Both sides of one part, then both of the next."""
    return " ".join(_limbs(part, sides) for part in parts.split())


_RIGHT_FIRST = "right left"
_KINECT_LIMBS = f"{_limbs('shoulder elbow wrist hand')} {_limbs('hip knee ankle foot')}"
_COCO = f"nose {_pairs('eye ear shoulder elbow wrist hip knee ankle')}"
_OPENPOSE_UPPER = f"nose neck {_limbs('shoulder elbow wrist', _RIGHT_FIRST)}"
_OPENPOSE_REST = f"{_limbs('hip knee ankle', _RIGHT_FIRST)} {_pairs('eye ear', _RIGHT_FIRST)}"

LAYOUTS: dict[str, Layout] = {
    "ntu25": _layout(
        f"spine_base spine_mid neck head {_KINECT_LIMBS} spine_shoulder {_limbs('hand_tip thumb')}",
        "1 20 20 2 20 4 5 6 20 8 9 10 0 12 13 14 0 16 17 18 -1 22 7 24 11",
    ),
    "ucla20": _layout(
        f"hip_center spine shoulder_center head {_KINECT_LIMBS}",
        "1 2 -1 2 2 4 5 6 2 8 9 10 0 12 13 14 0 16 17 18",
    ),
    "openpose18": _layout(f"{_OPENPOSE_UPPER} {_OPENPOSE_REST}", "1 -1 1 2 3 1 5 6 2 8 9 5 11 12 0 0 14 15"),
    "body25": _layout(
        f"{_OPENPOSE_UPPER} mid_hip {_OPENPOSE_REST} {_limbs('big_toe small_toe heel')}",
        "1 -1 1 2 3 1 5 6 1 8 9 10 8 12 13 0 0 15 16 14 19 14 11 22 11",
    ),
    "coco17": _layout(_COCO, "-1 0 0 1 2 0 0 5 6 7 8 5 6 11 12 13 14"),
    "halpe26": _layout(
        f"{_COCO} head neck hip {_pairs('big_toe small_toe heel')}",
        "18 0 0 1 2 18 18 5 6 7 8 19 19 11 12 13 14 18 -1 18 15 16 15 16 15 16",
    ),
    "mediapipe33": _layout(
        f"nose {_limbs('eye_inner eye eye_outer')} "
        + _pairs("ear mouth shoulder elbow wrist pinky index thumb hip knee ankle heel foot_index"),
        "-1 0 1 2 0 4 5 3 6 0 0 0 0 11 12 13 14 15 16 15 16 15 16 11 12 23 24 25 26 27 28 27 28",
    ),
    "h36m17": _layout(
        f"root {_limbs('hip knee foot', _RIGHT_FIRST)} spine thorax neck_base head "
        + _limbs("shoulder elbow wrist"),
        "-1 0 1 2 0 4 5 0 7 8 9 8 11 12 8 14 15",
    ),
    "sbu15": _layout(
        f"head neck torso {_limbs('shoulder elbow hand')} {_limbs('hip knee foot')}",
        "1 2 -1 1 3 4 1 6 7 2 9 10 2 12 13",
    ),
    "hand21": _layout(
        f"wrist {_limbs('cmc mcp ip tip', 'thumb')} {_limbs('mcp pip dip tip', 'index middle ring pinky')}",
        "-1 0 1 2 3 0 5 6 7 0 9 10 11 0 13 14 15 0 17 18 19",
    ),
}

FACE_POINTS = 468  # of MediaPipe's face mesh


def _with_face(body: Layout) -> Layout:
    """Each point of the face joins the nose."""
    face = tuple(f"face_{point}" for point in range(FACE_POINTS))
    return Layout(body.joints + face, body.parents + (body.joints.index("nose"),) * FACE_POINTS)


def _with_hands(body: Layout) -> Layout:
    """The left hand, then the right. Each joins the body's wrist, or without a body the other hand."""
    joints, parents = list(body.joints), list(body.parents)
    for side in ("left", "right"):
        start = len(joints)
        wrist = joints.index(f"{side}_wrist") if body.joints else 0 if start else -1
        joints += [f"{side}_hand_{joint}" for joint in LAYOUTS["hand21"].joints]
        parents += [wrist if parent < 0 else start + parent for parent in LAYOUTS["hand21"].parents]
    return Layout(tuple(joints), tuple(parents))


LAYOUTS |= {
    "hands42": _with_hands(Layout((), ())),
    "holistic75": _with_hands(LAYOUTS["mediapipe33"]),
    "holistic501": _with_face(LAYOUTS["mediapipe33"]),
    "holistic543": _with_hands(_with_face(LAYOUTS["mediapipe33"])),
}
