"""What all clip transforms share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.transforms import BaseTransform

from stc_geometric.data import Clips, SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.skeleton import Skeleton

TINY = 1e-12  # stands in for a zero denominator, whose numerator is zero too


class ClipTransform(BaseTransform):
    """A PyG transform that is defined on a batch of padded clips.

    Call it on a :class:`~stc_geometric.SkeletonData`, or on a PyG batch of them, like any PyG transform. Call
    :meth:`apply` on :class:`~stc_geometric.data.Clips` to treat a whole batch at once; each clip gets its own
    random values. Missing joints stay at zero, and padding does not change the result.

    Subclasses are dataclasses, so their repr lists every setting.
    """

    @abstractmethod
    def apply(self, clips: Clips) -> Clips:
        """Returns the transformed clips and leaves its argument unchanged."""

    def check_layout(self, skeleton: Skeleton) -> None:
        """Refuses a layout that the transform was not made for."""

    def forward(self, data: SkeletonData) -> SkeletonData:
        """Transforms ``x`` and ``score``. The result has a ``score`` even if the input has none."""
        layouts = getattr(data, "skeleton", None)
        for layout in set(layouts) if isinstance(layouts, list) else [layouts]:
            if isinstance(layout, Skeleton):
                self.check_layout(layout)
        count = 1
        if isinstance(data, Batch):
            count, ends = data.num_graphs, data._slice_dict["x"]
            if len(ends.diff().unique()) > 1:
                raise InputError(
                    f"{type(self).__name__}: the clips of a batch must have one number of joints."
                )
            # A batch gives its clips only the attributes that these list.
            data._slice_dict = {**data._slice_dict, "score": ends}
            data._inc_dict = {**data._inc_dict, "score": data._inc_dict["x"]}
        x, score = Clips.of(data.x, getattr(data, "score", None))
        clips = Clips(*(part.unflatten(2, (count, -1)).movedim(2, 0) for part in (x, score)))
        data.x, data.score = (part.movedim(0, 2).flatten(2, 3) for part in self.apply(clips))
        return data


@dataclass
class SkeletonTransform(ClipTransform):
    """A clip transform that needs to know the layout."""

    skeleton: Skeleton

    def __post_init__(self) -> None:
        self.skeleton = Skeleton.resolve(self.skeleton)

    def check_layout(self, skeleton: Skeleton) -> None:
        if skeleton.num_joints == self.skeleton.num_joints and skeleton.joints != self.skeleton.joints:
            raise InputError(
                f"{type(self).__name__}: expected the joints of {self.skeleton}, received those of {skeleton}. "
                "stc_geometric.io.convert changes a clip's layout."
            )

    def check_joints(self, clips: Clips) -> None:
        """Refuses clips of another layout, which indexing by joint would silently accept."""
        if clips.x.size(3) != self.skeleton.num_joints:
            raise InputError(
                f"{type(self).__name__}: expected {self.skeleton.num_joints} joints, received {clips.x.size(3)}."
            )


def mirrored(clips: Clips, skeleton: Skeleton, axis: int, chosen: Tensor | None = None) -> Clips:
    """Negates an axis and swaps the left and right joints, in all clips or in the ``chosen [N]``."""
    order = list(range(skeleton.num_joints))
    for left, right in skeleton.mirror:
        order[left], order[right] = right, left
    twin = on_device(torch.tensor(order), clips.x)
    sign = on_device([-1 if channel == axis else 1 for channel in range(clips.x.size(-1))], clips.x)
    x, score = clips.x.index_select(3, twin) * sign, clips.score.index_select(3, twin)
    if chosen is None:
        return Clips(x, score)
    chosen = chosen.view(-1, 1, 1, 1)
    return Clips(torch.where(chosen[..., None], x, clips.x), torch.where(chosen, score, clips.score))


def keep_missing(x: Tensor, score: Tensor) -> Clips:
    """Puts the missing joints back to zero."""
    return Clips(x * (score > 0)[..., None], score)


def list_true(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Lists the places where ``mask [..., T]`` holds, as ``[..., T + 1]``, and counts them up to each place."""
    rank = mask.long().cumsum(-1)
    place = torch.arange(mask.size(-1), device=mask.device).expand_as(rank)
    table = rank.new_zeros(*mask.shape[:-1], mask.size(-1) + 1)  # the last column collects the other places
    return table.scatter(-1, torch.where(mask, rank - 1, mask.size(-1)), place), rank


def per_clip(values: Tensor) -> Tensor:
    """Views ``[N, C]`` so that it broadcasts against ``[N, M, T, V, C]``."""
    return values[:, None, None, None]


def linear_map(clips: Clips, matrix: Tensor) -> Clips:
    """Multiplies each clip's joints by its own ``[C, C]`` matrix, which leaves zeros at zero."""
    return Clips((clips.x.flatten(1, 3) @ matrix.mT).view(clips.x.shape), clips.score)


def plane_rotation(cos: Tensor, sin: Tensor, first: int, second: int, channels: int) -> Tensor:
    """Matrices ``[..., C, C]`` that turn axis ``first`` towards axis ``second``."""
    eye = torch.eye(channels, dtype=cos.dtype, device=cos.device)
    a, b = eye[first], eye[second]
    plane = a[:, None] * a + b[:, None] * b
    turn = b[:, None] * a - a[:, None] * b
    return eye + (cos[..., None, None] - 1) * plane + sin[..., None, None] * turn


def on_device(values: Tensor | Sequence[float], like: Tensor) -> Tensor:
    """Indices, or numbers in the type of ``like``, on its device. The copy does not make the host wait."""
    tensor = values if isinstance(values, Tensor) else torch.tensor(values, dtype=like.dtype)
    return tensor.to(like.device, non_blocking=True)


def uniform(like: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """Random values ``[N, *shape]``, a set for each clip of ``like``."""
    return like.new_empty(like.size(0), *shape).uniform_(low, high)
