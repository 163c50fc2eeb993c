"""Running a TensorFlow Lite network on a square cut from a picture."""

import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from stc_geometric.errors import import_extra
from stc_geometric.io.video import weights

_thread = threading.local()


class Crop(NamedTuple):
    """A turned square. Points are complex, x + iy in pixels, and ``side`` runs along its top from the left."""

    center: complex
    side: complex

    def place(self, fractions: np.ndarray) -> np.ndarray:
        """Points of the picture, from ``[..., 2]`` fractions of this square."""
        return self.center + (fractions[..., 0] - 0.5 + 1j * (fractions[..., 1] - 0.5)) * self.side


class Network(NamedTuple):
    """A file of weights, and which of its outputs are needed.

    Args:
        file: As :func:`weights.load` names it.
        outputs: Their positions.
        low: The input value of black. White is 1.
        smear: Whether the picture's edge continues beyond it, rather than black.
    """

    file: str
    outputs: tuple[int, ...]
    low: float = 0.0
    smear: bool = True

    def __call__(self, picture: np.ndarray, crop: Crop) -> list[np.ndarray]:
        from stc_geometric.io.video.crop_kernel import cut

        interpreter, source, *results = self.load()
        square = interpreter.tensor(source)
        cut(picture, complex(crop.center), complex(crop.side), self.low, self.smear, square()[0])
        interpreter.invoke()
        return [interpreter.get_tensor(result)[0] for result in results]

    def load(self) -> tuple[Any, ...]:
        """This thread's interpreter, which outlasts a video, and the indices of its input and outputs."""
        loaded = vars(_thread)
        if self.file not in loaded:
            litert = import_extra("ai_edge_litert.interpreter", "video")
            interpreter = litert.Interpreter(model_content=_pruned(self.file, self.outputs), num_threads=1)
            interpreter.allocate_tensors()
            ends = (*interpreter.get_input_details(), *interpreter.get_output_details())
            loaded[self.file] = interpreter, *(end["index"] for end in ends)
        return loaded[self.file]


@cache
def _pruned(file: str, outputs: tuple[int, ...]) -> bytes:
    """The network without the layers that only other outputs need, such as a segmentation mask's."""
    schema = import_extra("ai_edge_litert.schema_py_generated", "video")
    content = weights.load(file)
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    graph = model.subgraphs[0]
    if len(outputs) == len(graph.outputs):
        return content
    graph.outputs = [graph.outputs[position] for position in outputs]
    needed, layers = set(graph.outputs), []
    for layer in reversed(graph.operators):
        if needed.intersection(layer.outputs):
            needed.update(layer.inputs)
            layers.append(layer)
    graph.operators, model.signatureDefs = layers[::-1], None
    builder = import_extra("flatbuffers", "video").Builder(len(content))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
