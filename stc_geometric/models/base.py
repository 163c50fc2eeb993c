"""What all models share: input checks, skipping absent people, pooling and the classifier."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import BatchNorm1d, Dropout, Linear, Module
from torch_geometric.data import Batch, Data

from stc_geometric import ops
from stc_geometric.errors import InputError
from stc_geometric.nn.modules import inference_copy
from stc_geometric.ops.replay import Replay
from stc_geometric.skeleton import Skeleton


def present_slots(x: Tensor) -> Tensor:
    """The people in ``x [N, M, ...]`` who are not all zeros, as indices ``n * M + m``.

    On a GPU, finding them makes the host wait. Call this on the batch while it is still on the CPU, and pass
    the result to the model as ``present``.

    Example:
        >>> present_slots(torch.tensor([[[1.0], [0.0]], [[2.0], [3.0]]]))
        tensor([0, 2, 3])
    """
    return x.flatten(2).any(2).flatten().nonzero()[:, 0]


class SkeletonClassifier(Module):
    """The base of our networks. A subclass implements :meth:`encode`.

    Args:
        skeleton: The layout of the joints, or its name.
        config: The subclass's other arguments, among them ``num_classes`` and ``in_channels``.
        dropout: The share of features dropped before the classifier.
        features: The channels that :meth:`encode` returns. By default, four times ``config["width"]``.
        stride: The input frames to each frame that :meth:`encode` returns.

    Attributes:
        config: JSON values: ``type(model)(model.skeleton, **model.config)`` builds the same architecture.
        head: The final linear layer.
    """

    pools_absent = False  # whether empty slots and frames count in the mean, as in the peers' models

    def __init__(
        self,
        skeleton: Skeleton | str,
        config: dict[str, Any],
        dropout: float = 0.0,
        features: int | None = None,
        stride: int = 4,
    ) -> None:
        super().__init__()
        for name in ("num_classes", "in_channels", "width"):
            if config.get(name, 1) < 1:
                raise InputError(f"expected {name} of 1 or more, received {config[name]}.")
        if not 0 <= config.get("dropout", dropout) < 1:
            raise InputError(
                f"expected a dropout from 0 to below 1, received {config.get('dropout', dropout)}."
            )
        self.skeleton = Skeleton.resolve(skeleton)
        self.config = config
        self.features = features or 4 * config["width"]
        self.stride = stride
        self.drop = Dropout(dropout)
        self.head = Linear(self.features, config["num_classes"])
        self._replay: Replay | None = None  # only in a frozen copy

    def encode(self, x: Tensor) -> Tensor:
        """Maps people ``[P, T, V, C]`` to features ``[P, ceil(T / stride), V, features]``."""
        raise NotImplementedError

    def joint_tensors(self) -> Iterator[Tensor]:
        """The parameters and buffers that belong to particular joints. Another skeleton cannot reuse them."""
        yield from ()

    def matrices(self) -> list[Tensor]:
        """The parameters that map channels to channels. AdamW decays only these."""
        by_joint = set(self.joint_tensors())
        return [value for value in self.parameters() if value.dim() > 1 and value not in by_joint]

    def forward(self, x: Tensor | Data, present: Tensor | None = None) -> Tensor:
        """Returns the logits, ``[N, num_classes]``.

        Args:
            x: Clips ``[N, M, T, V, C]``, one :class:`~stc_geometric.SkeletonData` or a batch of them.
                An absent person is all zeros, is not computed and changes no logit.
            present: The result of :func:`present_slots`, if it is already known.
        """
        return self.head(self.drop(self.forward_features(x, present)))

    def classify(self, x: Tensor | Data) -> tuple[Tensor, Tensor]:
        """Returns the results of :meth:`forward_features` and :meth:`forward`, from one pass."""
        features = self.forward_features(x)
        return features, self.head(self.drop(features))

    def forward_features(self, x: Tensor | Data, present: Tensor | None = None) -> Tensor:
        """Returns ``[N, features]``: the mean over the people and frames present, or zeros for nobody."""
        return self._pooled(x, present, (1, 2))

    def forward_frames(self, x: Tensor | Data, present: Tensor | None = None) -> Tensor:
        """Returns ``[N, ceil(T / stride), features]``: each frame's mean over the people present."""
        return self._pooled(x, present, (1,))

    def _pooled(self, x: Tensor | Data, present: Tensor | None, axes: tuple[int, ...]) -> Tensor:
        x = self._clips(x)
        slots = x.flatten(0, 1)
        if self.pools_absent or (present is None and not self.training and _is_traced()):
            features = self._encode_frames(slots)  # a traced graph keeps fixed shapes; the mask does the rest
        else:
            features = self._encode_present(slots, present_slots(x) if present is None else present)
        features = features.unflatten(0, x.shape[:2])
        if self.pools_absent:
            return features.mean(axes)
        seen = (x != 0).flatten(3).any(3).to(features.dtype)
        seen = F.pad(seen, (0, -x.size(2) % self.stride)).unflatten(2, (-1, self.stride)).amax(3)[..., None]
        return (features * seen).sum(axes) / seen.sum(axes).clamp_min(1)

    def for_inference(self) -> Self:
        """Returns a frozen copy in evaluation mode that gives the same logits faster.

        On the CPU it uses the fused kernels at every input size, unless
        :func:`stc_geometric.ops.kernels` has turned them off.
        """
        frozen = inference_copy(self)
        frozen._replay = Replay()
        for matrix in frozen.matrices():
            if matrix.is_cpu:
                matrix.data = matrix.data.mT.contiguous().mT  # the order in which the kernels read
        return frozen

    def _encode_frames(self, people: Tensor) -> Tensor:
        if self._replay is None or _is_traced():
            return self._mean_of_joints(people)
        with ops.prefer_kernels():
            return self._replay(self, self._mean_of_joints, people, self.features // 4)

    def _mean_of_joints(self, people: Tensor) -> Tensor:
        return self.encode(people).to(self.head.weight.dtype).mean(2)

    def _encode_present(self, slots: Tensor, present: Tensor) -> Tensor:
        present = present.to(slots.device, non_blocking=slots.is_cuda)
        if present.size(0):
            features = self._encode_frames(slots.index_select(0, present))
        else:  # every weight must still join the graph, or other ranks wait for its gradient
            with evaluating(self):
                features = self._encode_frames(slots[:1])[:0]
        return features.new_zeros(slots.size(0), *features.shape[1:]).index_copy(0, present, features)

    def _clips(self, x: Tensor | Data) -> Tensor:
        """Checks the input and returns it as ``[N, M, T, V, C]``."""
        joints, channels = self.skeleton.num_joints, self.config["in_channels"]
        clips = x if isinstance(x, Tensor) else self._unbatch(x)
        if clips.dim() != 5 or clips.size(3) != joints or clips.size(4) != channels or 0 in clips.shape[1:3]:
            raise InputError(
                f"expected x as [N, M, T, V, C] (clips, people, frames, joints, channels) with V = {joints} "
                f"and C = {channels}, received {list(clips.shape)}."
            )
        return clips.to(self.head.weight.dtype)

    def _unbatch(self, data: Data) -> Tensor:
        if not isinstance(data, Data) or data.x is None or data.x.dim() != 4:
            raise InputError(
                f"expected a tensor [N, M, T, V, C] or data with x [M, T, V, C], received {data!r:.200}."
            )
        joints, layouts = self.skeleton.num_joints, getattr(data, "skeleton", None)
        sizes = data._slice_dict["x"].diff().tolist() if isinstance(data, Batch) else [data.x.size(2)]
        if wrong := set(sizes) - {joints}:
            raise InputError(f"expected clips of V = {joints} joints, received V = {min(wrong)}.")
        for layout in layouts if isinstance(layouts, list) else [layouts]:
            if isinstance(layout, Skeleton) and layout.joints != self.skeleton.joints:
                raise InputError(
                    f"expected the joints of {self.skeleton}, received those of {layout}. "
                    "stc_geometric.io.convert changes a clip's layout."
                )
        return data.x.unflatten(2, (len(sizes), joints)).movedim(2, 0)


def normalize_input(x: Tensor, norm: BatchNorm1d) -> Tensor:
    """Standardises each channel of each joint of ``x [P, T, V, C]``."""
    return ops.finish(x.flatten(2), None, norm, None, False).view(x.shape)


@contextmanager
def evaluating(model: Module) -> Iterator[None]:
    """Puts ``model`` in evaluation mode, and afterwards each of its modules back as it was."""
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        yield
    finally:
        for module, training in modes.items():
            module.training = training


def _is_traced() -> bool:
    return torch.compiler.is_compiling() or torch.jit.is_tracing()
