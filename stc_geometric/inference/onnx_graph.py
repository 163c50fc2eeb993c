"""From a module to a simplified ONNX graph."""

import io
import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.overrides import TorchFunctionMode

from stc_geometric.errors import import_extra
from stc_geometric.progress import logger

OPSET = 18


def to_onnx(
    module: Module, inputs: dict[str, Tensor], axes: Sequence[str], output: str, traced: bool = True
) -> Any:
    """Returns a ``ModelProto`` of standard operators, with its constants folded.

    Args:
        module: What to export, in evaluation mode.
        inputs: An example of each input, by name.
        axes: Names for the first axes of every input, whose sizes are left free.
        output: The name of the output.
        traced: Tracing is several times as fast as ``torch.export``. It would silently fix any branch on a value, so
            it is only for our own networks.
    """
    onnx, runtime = (import_extra(name, "onnx") for name in ("onnx", "onnxruntime"))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        content = (_trace if traced else _capture)(module, inputs, axes, output)
    with tempfile.TemporaryDirectory() as folder:
        options = runtime.SessionOptions()
        # The basic level is the same on all hardware, and adds no operator of the runtime's own.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath, options.log_severity_level = str(Path(folder) / "model.onnx"), 3
        runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
        model = onnx.load(options.optimized_model_filepath)
    model.ClearField("opset_import")
    model.opset_import.add(domain="", version=OPSET)
    return model


class _Respelled(TorchFunctionMode):
    """The tracing exporter lacks ``mT``, and infers wrong shapes from ``unflatten``."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func == Tensor.mT.__get__:  # type: ignore[attr-defined]
            return args[0].transpose(-2, -1)
        if func is Tensor.unflatten:
            x, axis, sizes = args
            return x.reshape(*x.shape[:axis], *sizes, *x.shape[axis % x.dim() + 1 :])
        return func(*args, **kwargs or {})


def _trace(module: Module, inputs: dict[str, Tensor], axes: Sequence[str], output: str) -> bytes:
    file: Any = io.BytesIO()
    with _Respelled():
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            file,
            input_names=list(inputs),
            output_names=[output],
            dynamic_axes={name: dict(enumerate(axes)) for name in inputs} | {output: {0: axes[0]}},
            opset_version=OPSET,
            dynamo=False,
        )
    return file.getvalue()


def _capture(module: Module, inputs: dict[str, Tensor], axes: Sequence[str], output: str) -> bytes:
    import_extra("onnxscript", "onnx")
    logger.info("Exporting. This takes about a minute for a network of your own.")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists torchvision's operators
    program = torch.onnx.export(
        module,
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=[output],
        dynamic_shapes=[dict(enumerate(map(torch.export.Dim, axes)))] * len(inputs),
        opset_version=OPSET,
        optimize=False,  # its search for patterns is quadratic in the nodes
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return program.model_proto.SerializeToString()
