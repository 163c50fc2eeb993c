"""Export to ONNX, with the preprocessing inside the graph."""

from pathlib import Path
from typing import Any

import orjson
import torch
from torch import Tensor, nn

from stc_geometric.data import Clips
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike, atomic_path
from stc_geometric.inference.frames import frame_logits, without_strange
from stc_geometric.inference.members import judge, without_markers
from stc_geometric.inference.model_file import ModelFile
from stc_geometric.inference.onnx_graph import to_onnx
from stc_geometric.models import FAMILIES
from stc_geometric.models.own import name_of


class _Graph(nn.Module):
    def __init__(self, file: ModelFile) -> None:
        super().__init__()
        self.file = file
        self.models = nn.ModuleList(member.model for member in file.members)

    def forward(self, keypoints: Tensor, scores: Tensor | None = None) -> Tensor:
        clips = without_markers(self.file.members, Clips.of(keypoints, scores))
        if framing := self.file.framing:
            return frame_logits(
                lambda windows: without_strange(*self._judge(windows)), clips, framing.window
            ).softmax(2)
        logits, strange = self._judge(clips)
        novelty = (strange + torch.zeros_like(logits)).gather(1, logits.argmax(1, keepdim=True))
        somebody = clips.score.amax((1, 2, 3)) > 0
        return torch.where(somebody[:, None] & (novelty <= 1), logits.softmax(1), torch.nan)

    def _judge(self, clips: Clips) -> tuple[Tensor, Tensor]:
        inputs = [steps.apply(clips).x for _, steps in self.file.members]
        return judge(self.file.members, self.file.novelty, inputs, self.file.channels)


def export_onnx(file: ModelFile, path: PathLike) -> None:
    """Writes one ONNX file that maps raw keypoints to probabilities.

    Its float32 inputs are ``keypoints [N, M, T, V, C]`` and, if the training clips had confidences,
    ``scores [N, M, T, V]``, which may be left out. N, M and T are free. Its output is
    ``probabilities [N, classes]``, which is NaN for a clip that shows nobody or is like no class. For a model of
    recordings it is ``[N, T, classes + 1]``, with background last. The metadata holds ``classes`` and
    ``skeleton`` as JSON.

    Args:
        file: The model or ensemble.
        path: Where to write.
    """
    if Path(path).suffix.lower() != ".onnx":
        raise InputError(f"{path}: expected a file name that ends in .onnx.")
    keypoints = torch.ones(
        2, 3, 2 * file.framing.window + 1 if file.framing else 5, file.skeleton.num_joints, file.channels
    )
    inputs = {"keypoints": keypoints}
    if file.has_scores:
        inputs["scores"] = torch.ones(keypoints.shape[:-1])
    own = any(name_of(member.model) not in FAMILIES for member in file.members)
    axes = ("clips", "people", "frames")
    model = to_onnx(_Graph(file).eval(), inputs, axes, "probabilities", traced=not own)
    metadata: dict[str, Any] = {"classes": list(file.classes), "skeleton": file.skeleton.to_dict()}
    if file.framing:
        metadata["frames"] = {"fps": file.facts.fps, "costs": file.framing.span_costs()}
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=orjson.dumps(value).decode())
    if file.has_scores:
        _make_scores_optional(model.graph)
    with atomic_path(path) as temporary:
        temporary.write_bytes(model.SerializeToString())


_SCORES = """
    scores (float[?, ?, ?, ?, ?] keypoints, optional(float[?, ?, ?, ?]) scores) => (float[?, ?, ?, ?] scores_used) {
        scores_given = OptionalHasElement(scores)
        scores_used = If(scores_given) <
            then_branch = given () => (float[?, ?, ?, ?] scores_of_caller) {
                scores_of_caller = OptionalGetElement(scores)
            },
            else_branch = omitted () => (float[?, ?, ?, ?] scores_of_keypoints) {
                scores_axis = Constant<value_ints = [4]>()
                scores_size = ReduceL1<keepdims = 0>(keypoints, scores_axis)
                scores_of_keypoints = Sign(scores_size)
            }
        >
    }
"""


def _make_scores_optional(graph: Any) -> None:
    """Lets a caller omit ``scores``: a joint is then seen unless it is all zeros."""
    import onnx

    for node in graph.node:
        node.input[:] = ["scores_used" if name == "scores" else name for name in node.input]
    for place, node in enumerate(onnx.parser.parse_graph(_SCORES).node):
        graph.node.insert(place, node)
    kind = graph.input[1].type
    kind.CopyFrom(onnx.helper.make_optional_type_proto(kind))
