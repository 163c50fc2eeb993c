"""The state to resume from."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from torch.nn import Module
from torch.optim import Optimizer

from stc_geometric.errors import InputError
from stc_geometric.storage.tensor_file import Contents, prefixed, read_tensors, with_prefix, write_tensors

FORMAT_VERSION = 2


@dataclass
class Position:
    """How far a run has come. Random numbers follow from the seed and ``step``, so they need no state."""

    step: int = 0
    loss_sum: float = 0.0  # this and the next two cover the current epoch
    correct: float = 0.0
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)


def save_checkpoint(path: Path, model: Module, optimizer: Optimizer, position: Position) -> None:
    """Replaces the checkpoint atomically."""
    tensors = prefixed(model.state_dict(), "model.")
    for name, parameter in model.named_parameters():
        tensors |= prefixed(optimizer.state.get(parameter, {}), f"optimizer.{name}/")
    write_tensors(path, tensors, {"position": asdict(position)}, FORMAT_VERSION)


def read_checkpoint(path: Path) -> Contents:
    """Reads a checkpoint for :func:`restore`."""
    with read_tensors(
        path, FORMAT_VERSION, "Copy it again, or delete it to train from the start."
    ) as contents:
        return contents


def restore(path: Path, checkpoint: Contents, model: Module, optimizer: Optimizer) -> Position:
    """Loads the checkpoint that was read from ``path`` into the model and optimiser."""
    tensors, header = checkpoint
    names = {parameter: name for name, parameter in model.named_parameters()}
    ordered = [names[parameter] for group in optimizer.param_groups for parameter in group["params"]]
    state = {index: with_prefix(tensors, f"optimizer.{name}/") for index, name in enumerate(ordered)}
    try:
        model.load_state_dict(with_prefix(tensors, "model."))
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
        return Position(**header["position"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path}: it is not this run's checkpoint ({error!s:.200}).") from None
