"""What all clip transforms share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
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

    def forward(self, data: SkeletonData) -> SkeletonData:
        """Transforms ``x`` and ``score``. The result has a ``score`` even if the input has none."""
        x, score = Clips.of(data.x, getattr(data, "score", None))
        count = getattr(data, "num_graphs", 1)
        clips = Clips(*(part.unflatten(2, (count, -1)).movedim(2, 0) for part in (x, score)))
        data.x, data.score = (part.movedim(0, 2).flatten(2, 3) for part in self.apply(clips))
        return data


@dataclass
class SkeletonTransform(ClipTransform):
    """A clip transform that needs to know the layout."""

    skeleton: Skeleton

    def __post_init__(self) -> None:
        self.skeleton = Skeleton.resolve(self.skeleton)

    def check_joints(self, clips: Clips) -> None:
        """Refuses clips of another layout, which indexing by joint would silently accept."""
        if clips.x.size(3) != self.skeleton.num_joints:
            raise InputError(
                f"{type(self).__name__}: expected {self.skeleton.num_joints} joints, received {clips.x.size(3)}."
            )


def keep_missing(x: Tensor, score: Tensor) -> Clips:
    """Puts the missing joints back to zero."""
    return Clips(x * (score > 0)[..., None], score)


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
