"""Moving a clip from one layout to another by joint name."""

from functools import lru_cache

import torch

from stc_geometric.data import SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.io.layouts import plain_name
from stc_geometric.skeleton import Skeleton

# Names of one place on the body, and the two joints that it lies midway between
_PLACES: list[tuple[tuple[str, ...], tuple[str, str] | None]] = [
    (("mid_hip", "hip", "hip_center", "spine_base", "root", "pelvis"), ("left_hip", "right_hip")),
    (("spine_shoulder", "shoulder_center", "thorax", "neck"), ("left_shoulder", "right_shoulder")),
    (("spine_mid", "spine", "torso"), None),
    (("neck_base", "neck"), None),
    (("left_big_toe", "left_foot_index"), None),
    (("right_big_toe", "right_foot_index"), None),
]
# A layout with no ankle or wrist, such as h36m17 or sbu15, calls that joint the foot or hand.
_LIMB_ENDS = {
    f"{side}_{end}": f"{side}_{joint}"
    for side in ("left", "right")
    for end, joint in (("foot", "ankle"), ("hand", "wrist"))
}


def convert(data: SkeletonData, skeleton: Skeleton | PathLike) -> SkeletonData:
    """Returns the clip in another layout, matching joints by name.

    Letter case and spellings such as ``LShoulder`` do not matter. A neck or mid-hip that the source
    lacks is the middle of the shoulders or hips, and is missing where either of those is.

    Args:
        data: A clip with a ``skeleton``.
        skeleton: The layout wanted: a :class:`~stc_geometric.Skeleton`, a name or a JSON file.

    Raises:
        InputError: If the source lacks joints of the new layout. The message lists them.

    Example:
        >>> clip = SkeletonData(x=torch.rand(1, 30, 17, 2), skeleton="coco17")
        >>> convert(clip, "openpose18").x.shape
        torch.Size([1, 30, 18, 2])
    """
    target = Skeleton.resolve(skeleton)
    if data.skeleton is None:
        raise InputError("the clip has no skeleton, so its joints have no names to convert by.")
    if data.skeleton == target:
        return data
    first, second = (list(joints) for joints in zip(*joint_sources(data.skeleton, target), strict=True))
    weight = data.x.ne(0).any(-1) if data.score is None else data.score
    weight = torch.minimum(weight[..., first], weight[..., second])
    x = torch.where(weight[..., None] > 0, (data.x[:, :, first] + data.x[:, :, second]) / 2, 0)
    others = {key: value for key, value in data if key not in ("x", "score", "skeleton", "edge_index")}
    for key in ("edge_type", "edge_weight"):
        others.pop(key, None)
    return SkeletonData(x, None if data.score is None else weight, skeleton=target, **others)


@lru_cache(maxsize=64)
def joint_sources(source: Skeleton, target: Skeleton) -> list[tuple[int, int]]:
    """For each joint of ``target``, the two joints of ``source`` (mostly the same one) whose middle it is."""
    exact = {name: index for index, name in enumerate(source.joints)}
    offered = {name: index for index, name in enumerate(_anatomical_names(source))}
    sources, lacking = [], []
    for joint, name in zip(target.joints, _anatomical_names(target), strict=True):
        options = [(name, name)]
        for names, between in _PLACES:
            if name in names:
                options += [(other, other) for other in names] + ([between] if between else [])
        if joint in exact and joint not in _LIMB_ENDS:
            sources.append((exact[joint], exact[joint]))
        elif pair := next((pair for pair in options if offered.keys() >= set(pair)), None):
            sources.append((offered[pair[0]], offered[pair[1]]))
        else:
            lacking.append(joint)
    if lacking:
        listed = ", ".join(lacking[:12]) + (f" and {len(lacking) - 12} more" if len(lacking) > 12 else "")
        raise InputError(
            f"its layout, {_describe(source)}, does not convert to {_describe(target)}: it lacks {listed}. "
            "Use a skeleton (--skeleton) or a model whose joints the file has."
        )
    return sources


def _anatomical_names(skeleton: Skeleton) -> list[str]:
    names = [plain_name(joint) for joint in skeleton.joints]
    return [_LIMB_ENDS[name] if _LIMB_ENDS.get(name, name) not in names else name for name in names]


def _describe(skeleton: Skeleton) -> str:
    return f"{skeleton.name or 'a custom skeleton'} ({skeleton.num_joints} joints)"
